//! What a trainer fits: networks at nodes, and a map from their values to the data.

use crate::Result;
use crate::data::Covariance;
use crate::error::require;
use crate::measurement::{Expression, Sparse};
use crate::network::{Network, PARAMETER_LIMIT};
use ndarray::Array2;
use std::ops::Range;
use std::sync::Arc;

/// One function at its nodes: `factors * link(network(inputs) + offset)`.
pub struct Function {
    pub network: Network,
    /// (nodes, features and then skips)
    pub inputs: Array2<f64>,
    /// Which variable of the map each node's value is.
    pub variables: Vec<usize>,
    /// For each node, from the physical parameters.
    pub factors: Expression,
}

/// The weights are those of each network in turn, and then the physical parameters. These are
/// also the first variables of the map.
pub struct Theory {
    pub functions: Vec<Function>,
    pub parameters: usize,
    pub map: Expression,
    /// The function and the node of each variable that is no parameter.
    pub(super) nodes: Vec<Option<(usize, usize)>>,
    pub(super) spans: Vec<Range<usize>>,
}

impl Theory {
    pub fn new(functions: Vec<Function>, parameters: usize, map: Expression) -> Result<Self> {
        require(parameters <= PARAMETER_LIMIT, "too many parameters")?;
        let count: usize = functions.iter().map(|f| f.variables.len()).sum();
        let (mut nodes, mut spans, mut end) = (vec![None; parameters + count], Vec::new(), 0);
        for (index, function) in functions.iter().enumerate() {
            let size = function.variables.len();
            require(
                function.inputs.dim() == (size, function.network.inputs())
                    && function.factors.length == size
                    && function.factors.variables <= parameters,
                "a network does not match its nodes",
            )?;
            for (node, &variable) in function.variables.iter().enumerate() {
                let free = variable >= parameters && nodes.get(variable) == Some(&None);
                require(free, "each node needs a variable of its own")?;
                nodes[variable] = Some((index, node));
            }
            spans.push(end..end + function.network.parameters());
            end += function.network.parameters();
        }
        require(map.variables <= nodes.len(), "a variable has no value")?;
        require(
            (1..=PARAMETER_LIMIT).contains(&(end + parameters)),
            "a fit has no parameters, or too many",
        )?;
        Ok(Self {
            functions,
            parameters,
            map,
            nodes,
            spans,
        })
    }

    pub fn weights(&self) -> usize {
        self.spans.last().map_or(0, |span| span.end) + self.parameters
    }

    pub fn variables(&self) -> usize {
        self.nodes.len()
    }

    /// The map's values and slopes at zero. Of any map, the pattern holds everywhere.
    pub(super) fn at_origin(&self) -> (Vec<f64>, Sparse) {
        self.map.linearise(&vec![0.0; self.variables()])
    }
}

/// Quantities that must lie between two bounds, which are equal for an equality.
pub struct Constraints {
    pub theory: Arc<Theory>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// A miss of this size costs one unit of chi2, until a last projection removes it.
    pub softness: Vec<f64>,
}

pub struct Problem {
    pub theory: Arc<Theory>,
    pub covariance: Arc<Covariance>,
    pub constraints: Option<Constraints>,
}

impl Problem {
    pub(super) fn check(&self, points: usize) -> Result<()> {
        let bounded = |c: &Constraints| {
            [c.lower.len(), c.upper.len(), c.softness.len()] == [c.theory.map.length; 3]
                && c.theory.weights() == self.theory.weights()
        };
        require(
            [self.theory.map.length, self.covariance.scale().len()] == [points; 2]
                && self.constraints.as_ref().is_none_or(bounded),
            "the parts of a trainer do not match",
        )
    }

    /// How many offsets a replica has: one for each variable of the data, then of the constraints.
    pub fn offsets(&self) -> usize {
        let more = self.constraints.as_ref().map(|c| c.theory.variables());
        self.theory.variables() + more.unwrap_or(0)
    }
}
