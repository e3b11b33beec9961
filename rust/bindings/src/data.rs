//! Covariances and data replicas.

use crate::measurement::{index_array, indices};
use crate::run::{run, to_python};
use numpy::{
    IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use rayon::prelude::*;
use replicafit_core::data::{self, DenseBlock, Uncertainties};
use replicafit_core::random::{normal, stream};
use std::sync::Arc;

pub type Matrix<'py> = Bound<'py, PyArray2<f64>>;

pub fn owned(array: &PyReadonlyArray2<f64>) -> ndarray::Array2<f64> {
    array.as_array().as_standard_layout().into_owned()
}

/// Uncorrelated errors, shifts and dense blocks.
#[derive(FromPyObject)]
pub struct Errors<'py> {
    uncorrelated: PyReadonlyArray1<'py, f64>,
    shifts: PyReadonlyArray2<'py, f64>,
    dense: Vec<Block<'py>>,
}

#[derive(FromPyObject)]
struct Block<'py> {
    points: PyReadonlyArray1<'py, i64>,
    matrix: PyReadonlyArray2<'py, f64>,
}

#[derive(FromPyObject)]
struct SizeConstraint<'py> {
    along: PyReadonlyArray1<'py, f64>,
    precision: f64,
}

/// Fewer shifts are copied, since each loan takes the GIL for a moment.
const LENT_ABOVE: usize = 1 << 21;

struct Lent(Py<PyArray2<f64>>);

impl data::Lender for Lent {
    fn lend(&self, reader: &mut (dyn FnMut(ndarray::ArrayView2<f64>) + Send)) {
        Python::attach(|py| {
            let array = self.0.bind(py).readonly();
            let view = array.as_array();
            py.detach(|| reader(view));
        });
    }
}

impl Errors<'_> {
    fn convert(self) -> PyResult<Uncertainties> {
        let block = |block: Block| DenseBlock {
            points: indices(&block.points),
            matrix: owned(&block.matrix),
        };
        let dense = self.dense.into_iter().map(block).collect();
        let uncorrelated = self.uncorrelated.as_array().to_vec();
        let errors = if self.shifts.len() > LENT_ABOVE && self.shifts.is_c_contiguous() {
            // A view of our own, whose shape no one else can set.
            let view = self.shifts.call_method0("view")?.cast_into()?;
            Uncertainties::new(uncorrelated, Lent(view.unbind()), dense)
        } else {
            Uncertainties::new(uncorrelated, owned(&self.shifts), dense)
        };
        errors.map_err(to_python)
    }
}

#[pyclass(frozen)]
pub struct Covariance(pub Arc<data::Covariance>);

#[pymethods]
impl Covariance {
    #[new]
    fn new(py: Python, errors: Errors, size: Option<SizeConstraint>) -> PyResult<Self> {
        let errors = errors.convert()?;
        let size = size.map(|size| (size.along.as_array().to_vec(), size.precision));
        let covariance = |control: &_| {
            let plain = data::Covariance::new(&errors, control)?;
            match size {
                Some((along, precision)) => plain.holding_size(&along, precision, control),
                None => Ok(plain),
            }
        };
        run(py, None, covariance).map(Arc::new).map(Self)
    }

    fn whiten<'py>(
        &self,
        py: Python<'py>,
        residuals: PyReadonlyArray2<f64>,
    ) -> PyResult<Matrix<'py>> {
        let residuals = residuals.as_array();
        let whitened = run(py, None, |control| self.0.whiten(residuals, control))?;
        whitened.into_pyarray(py).reshape(residuals.dim())
    }
}

#[pyclass(frozen)]
pub struct Sampler(pub Arc<data::Sampler>);

#[pymethods]
impl Sampler {
    #[new]
    fn new(
        values: PyReadonlyArray1<f64>,
        errors: Errors,
        normalisations: PyReadonlyArray2<f64>,
        source_names: Vec<String>,
        experiment: Vec<usize>,
        experiment_names: Vec<String>,
    ) -> PyResult<Self> {
        let (py, values) = (values.py(), values.as_array().to_vec());
        let (errors, normalisations) = (errors.convert()?, owned(&normalisations));
        let sampler = |control: &_| {
            data::Sampler::new(
                values,
                errors,
                normalisations,
                source_names,
                experiment,
                experiment_names,
                control,
            )
        };
        run(py, None, sampler).map(Arc::new).map(Self)
    }

    /// The replicas' values, or their normalisation factors.
    #[pyo3(signature = (seed, numbers, factors = false))]
    fn draw<'py>(
        &self,
        py: Python<'py>,
        seed: Option<u64>,
        numbers: Vec<u64>,
        factors: bool,
    ) -> PyResult<Matrix<'py>> {
        let points = self.0.values().len();
        let drawn = crate::run::zeros(py, numbers.len(), points)?;
        let mut rows = drawn.readwrite();
        let rows = rows.as_slice_mut()?;
        run(py, None, |control| {
            const TOGETHER: usize = 32;
            let batches = rows
                .par_chunks_mut(TOGETHER * points)
                .zip(numbers.par_chunks(TOGETHER));
            batches.try_for_each(|(rows, numbers)| {
                let replicas = match <[u64; TOGETHER]>::try_from(numbers) {
                    Ok(numbers) => self.0.draw_together(seed, numbers).into(),
                    Err(_) => {
                        Vec::from_iter(numbers.iter().map(|&number| self.0.draw(seed, number)))
                    }
                };
                for (row, replica) in rows.chunks_mut(points).zip(replicas) {
                    row.copy_from_slice(if factors {
                        &replica.factors
                    } else {
                        &replica.values
                    });
                }
                control.check()
            })
        })?;
        Ok(drawn)
    }
}

type Indices<'py> = Bound<'py, numpy::PyArray1<i64>>;

/// The points and the sources of each set that is correlated with no other.
#[pyfunction]
fn groups<'py>(py: Python<'py>, errors: Errors) -> PyResult<Vec<(Indices<'py>, Indices<'py>)>> {
    let errors = errors.convert()?;
    let with_sources = |points: Vec<usize>| {
        let sources = index_array(py, errors.sources_of(&points));
        (index_array(py, points), sources)
    };
    Ok(errors.groups().into_iter().map(with_sources).collect())
}

/// Keyed standard normal numbers, `count` for each replica.
#[pyfunction]
fn normals<'py>(
    py: Python<'py>,
    seed: u64,
    numbers: Vec<u64>,
    key: (String, String),
    count: usize,
) -> PyResult<Matrix<'py>> {
    let drawn = crate::run::zeros(py, numbers.len(), count)?;
    for (mut row, number) in drawn
        .readwrite()
        .as_array_mut()
        .rows_mut()
        .into_iter()
        .zip(numbers)
    {
        let mut draws = stream(seed, number, &key.0, &key.1);
        row.map_inplace(|value| *value = normal(&mut draws));
    }
    Ok(drawn)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(normals, module)?)?;
    module.add_function(wrap_pyfunction!(groups, module)?)?;
    module.add("DENSE_LIMIT", data::DENSE_LIMIT)?;
    module.add_class::<Covariance>()?;
    module.add_class::<Sampler>()
}
