//! Formulas over vectors.

use crate::data::Matrix;
use crate::run::{run, to_python, zeros};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use replicafit_core::error::require;
use replicafit_core::measurement::{self, Sparse};

pub type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Indices<'py> = Bound<'py, PyArray1<i64>>;

/// A negative index becomes too large a one, which the core refuses.
pub fn indices(array: &PyReadonlyArray1<i64>) -> Vec<usize> {
    array.as_array().iter().map(|&i| i as usize).collect()
}

pub fn index_array(py: Python<'_>, indices: Vec<usize>) -> Indices<'_> {
    PyArray1::from_iter(py, indices.into_iter().map(|i| i as i64))
}

#[pyclass(frozen)]
pub struct Expression(pub measurement::Expression);

#[pymethods]
impl Expression {
    #[staticmethod]
    fn constant(values: PyReadonlyArray1<f64>) -> Self {
        Self(measurement::Expression::constant(
            values.as_array().to_vec(),
        ))
    }

    #[staticmethod]
    fn variables(at: PyReadonlyArray1<i64>) -> Self {
        Self(measurement::Expression::variables(indices(&at)))
    }

    fn call(&self, function: &str) -> PyResult<Self> {
        Ok(Self(
            self.0.clone().call(function.parse().map_err(to_python)?),
        ))
    }

    fn binary(&self, sign: &str, other: &Self) -> PyResult<Self> {
        let build = || self.0.clone().binary(sign.parse()?, other.0.clone());
        build().map(Self).map_err(to_python)
    }

    fn linear(
        &self,
        starts: PyReadonlyArray1<i64>,
        columns: PyReadonlyArray1<i64>,
        weights: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        let weights = weights.as_array().to_vec();
        let matrix = Sparse::new(indices(&starts), indices(&columns), weights);
        let product = matrix.and_then(|matrix| self.0.clone().linear(matrix));
        product.map(Self).map_err(to_python)
    }

    #[getter]
    fn affine(&self) -> bool {
        self.0.affine
    }

    fn apply<'py>(
        &self,
        variables: PyReadonlyArray2<'py, f64>,
        threads: Option<usize>,
    ) -> PyResult<Matrix<'py>> {
        let (py, variables) = (variables.py(), variables.as_array());
        let results = zeros(py, variables.nrows(), self.0.length)?;
        let mut writable = results.readwrite();
        let view = writable.as_array_mut();
        run(py, threads, |control| {
            measurement::apply(&self.0, variables, view, control)
        })?;
        Ok(results)
    }

    /// The values, and their derivatives as SciPy's (data, indices, indptr).
    #[allow(clippy::type_complexity)]
    fn linearise<'py>(
        &self,
        at: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<(Vector<'py>, (Vector<'py>, Indices<'py>, Indices<'py>))> {
        let (py, at) = (at.py(), at.as_array().to_vec());
        require(at.len() >= self.0.variables, "a variable has no value").map_err(to_python)?;
        let (values, slopes) = self.0.linearise(&at);
        let [columns, starts] = [slopes.columns, slopes.starts].map(|v| index_array(py, v));
        let matrix = (slopes.values.into_pyarray(py), columns, starts);
        Ok((values.into_pyarray(py), matrix))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Expression>()
}
