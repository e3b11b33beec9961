//! Networks and their evaluation.

use crate::data::{Matrix, owned};
use crate::run::{run, to_python, zeros};
use numpy::{PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use replicafit_core::network;
use replicafit_core::simd::Arch;

#[pyclass(frozen)]
pub struct Network(pub network::Network);

#[pymethods]
impl Network {
    #[new]
    fn new(features: usize, hidden: Vec<usize>, activation: &str, link: &str) -> PyResult<Self> {
        let build = || network::Network::new(features, &hidden, activation.parse()?, link.parse()?);
        build().map(Self).map_err(to_python)
    }

    fn evaluate<'py>(
        &self,
        units: Vec<PyRef<Units>>,
        members: PyReadonlyArray2<'py, f64>,
        features: PyReadonlyArray2<f64>,
        threads: Option<usize>,
    ) -> PyResult<Matrix<'py>> {
        let units: Vec<_> = units.iter().map(|units| units.0.clone()).collect();
        let (py, members, features) = (members.py(), members.as_array(), features.as_array());
        let values = zeros(py, members.nrows(), features.nrows())?;
        let mut writable = values.readwrite();
        let view = writable.as_array_mut();
        run(py, threads, |control| {
            network::evaluate(
                Arch::new(),
                &self.0,
                &units,
                members,
                features,
                view,
                control,
            )
        })?;
        Ok(values)
    }
}

#[pyclass(frozen)]
pub struct Units(network::Units);

#[pymethods]
impl Units {
    #[new]
    fn new(kind: &str, features: usize, rows: PyReadonlyArray2<f64>) -> PyResult<Self> {
        let build = || network::Units::new(kind.parse()?, features, owned(&rows));
        build().map(Self).map_err(to_python)
    }

    /// (units, points). With `slopes`, a radial unit gives `-k' / r`.
    #[pyo3(signature = (features, slopes = false))]
    fn tabulate<'py>(
        &self,
        features: PyReadonlyArray2<'py, f64>,
        slopes: bool,
    ) -> PyResult<Matrix<'py>> {
        let values = zeros(features.py(), self.0.count(), features.as_array().nrows())?;
        (self.0.tabulate(
            features.as_array(),
            slopes,
            values.readwrite().as_array_mut(),
        ))
        .map_err(to_python)?;
        Ok(values)
    }
}

/// A network, its features at the data, and its coefficients there.
#[derive(FromPyObject)]
pub struct Term<'py> {
    network: PyRef<'py, Network>,
    features: PyReadonlyArray2<'py, f64>,
    coefficients: PyReadonlyArray1<'py, f64>,
}

pub fn terms(terms: Vec<Term>) -> Vec<network::Term> {
    let convert = |term: Term| network::Term {
        network: term.network.0.clone(),
        features: owned(&term.features),
        coefficients: term.coefficients.as_array().to_vec(),
    };
    terms.into_iter().map(convert).collect()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("PARAMETER_LIMIT", network::PARAMETER_LIMIT)?;
    module.add_class::<Units>()?;
    module.add_class::<Network>()
}
