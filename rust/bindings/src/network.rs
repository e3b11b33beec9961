//! Networks and their evaluation.

use crate::data::{Matrix, owned};
use crate::run::{run, to_python, zeros};
use numpy::{PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use replicafit_core::network::{self, Frontier};
use replicafit_core::simd::Arch;

#[pyclass(frozen)]
pub struct Network(network::Network);

#[pymethods]
impl Network {
    #[new]
    fn new(features: usize, hidden: Vec<usize>, activation: &str, link: &str) -> PyResult<Self> {
        let build = || network::Network::new(features, &hidden, activation.parse()?, link.parse()?);
        build().map(Self).map_err(to_python)
    }

    fn evaluate<'py>(
        &self,
        planes: PyReadonlyArray2<'py, f64>,
        members: PyReadonlyArray2<f64>,
        features: PyReadonlyArray2<f64>,
        factors: PyReadonlyArray1<f64>,
        threads: Option<usize>,
    ) -> PyResult<Matrix<'py>> {
        let (py, frontier) = (
            planes.py(),
            Frontier {
                planes: owned(&planes),
            },
        );
        let (members, features, factors) =
            (members.as_array(), features.as_array(), factors.as_slice()?);
        let values = zeros(py, members.nrows(), factors.len())?;
        let mut writable = values.readwrite();
        let view = writable.as_array_mut();
        run(py, threads, |control| {
            network::evaluate(
                Arch::new(),
                &self.0,
                &frontier,
                members,
                features,
                factors,
                view,
                control,
            )
        })?;
        Ok(values)
    }
}

/// A network, its features at the data, and its coefficients there.
#[derive(FromPyObject)]
pub struct Term<'py>(
    PyRef<'py, Network>,
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray1<'py, f64>,
);

pub fn terms(terms: Vec<Term>) -> Vec<network::Term> {
    let convert = |Term(network, features, coefficients)| network::Term {
        network: network.0.clone(),
        features: owned(&features),
        coefficients: coefficients.as_array().to_vec(),
    };
    terms.into_iter().map(convert).collect()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("PARAMETER_LIMIT", network::PARAMETER_LIMIT)?;
    module.add_class::<Network>()
}
