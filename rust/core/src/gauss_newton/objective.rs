//! Chi2 of the networks on one set of points, with its gradient and curvature.

use crate::data::Metric;
use crate::network::{Network, Term};
use crate::simd::{Real, Tile, Wide};
use crate::vectorized;
use faer::{Mat, MatMut};
use pulp::Simd;
use std::ops::Range;

/// A [`Term`] in the metric's order and units.
struct PackedTerm<S: Simd, T: Real> {
    network: Network,
    parameters: Range<usize>,
    nodes: Range<usize>,
    /// [feature][tile]
    features: Vec<Vec<Tile<S, T>>>,
    coefficients: Vec<Tile<S, T>>,
}

pub struct Objective<S: Simd, T: Real> {
    simd: S,
    pub metric: Metric<S, T>,
    terms: Vec<PackedTerm<S, T>>,
    nodes: usize,
}

/// Every node at every point, as [tile][node]: a Jacobian in factored form.
pub struct Linearisation<S: Simd, T: Real> {
    values: Vec<Tile<S, T>>,
    /// The derivative of the prediction by each node's weighted sum.
    deltas: Vec<Tile<S, T>>,
}

/// Buffers that one replica reuses from step to step.
pub struct Scratch<S: Simd, T: Real> {
    nodes: Vec<Tile<S, T>>,
    sums: Vec<Wide<S, T, 1>>,
    jacobian: Vec<Tile<S, T>>,
    projections: Mat<T>,
}

impl<S: Simd, T: Real> Objective<S, T> {
    pub fn new(simd: S, metric: Metric<S, T>, terms: &[Term]) -> Self {
        let (mut parameters, mut nodes) = (0..0, 0..0);
        let pack = |term: &Term| {
            parameters = parameters.end..parameters.end + term.network.parameters();
            nodes = nodes.end..nodes.end + term.network.nodes();
            PackedTerm {
                network: term.network.clone(),
                parameters: parameters.clone(),
                nodes: nodes.clone(),
                features: term
                    .features
                    .columns()
                    .into_iter()
                    .map(|f| metric.arrange(|i| f[i]))
                    .collect(),
                coefficients: metric.arrange_scaled(|i| term.coefficients[i]),
            }
        };
        let terms = terms.iter().map(pack).collect();
        Self {
            simd,
            metric,
            terms,
            nodes: nodes.end,
        }
    }

    pub fn parameters(&self) -> usize {
        self.terms.last().map_or(0, |term| term.parameters.end)
    }

    /// A zero for each point.
    pub fn zeros(&self) -> Vec<Tile<S, T>> {
        vec![Tile::zero(self.simd); self.metric.tiles()]
    }

    pub fn scratch(&self) -> Scratch<S, T> {
        Scratch {
            nodes: vec![Tile::zero(self.simd); self.nodes],
            sums: vec![Wide::zero(self.simd); self.parameters()],
            jacobian: Vec::new(),
            projections: Mat::zeros(self.parameters(), self.metric.strong_modes()),
        }
    }

    pub fn linearisation(&self) -> Linearisation<S, T> {
        let deltas = vec![Tile::zero(self.simd); self.nodes * self.metric.tiles()];
        let mut values = deltas.clone();
        for (tile, nodes) in values.chunks_mut(self.nodes).enumerate() {
            for term in &self.terms {
                for (node, feature) in nodes[term.nodes.clone()].iter_mut().zip(&term.features) {
                    *node = feature[tile];
                }
            }
        }
        Linearisation { values, deltas }
    }

    /// Sets `residual` to the prediction less `target`.
    pub fn residual(
        &self,
        weights: &[T],
        target: &[Tile<S, T>],
        residual: &mut [Tile<S, T>],
        scratch: &mut Scratch<S, T>,
    ) {
        vectorized!(self.simd, {
            for tile in 0..target.len() {
                let mut sum = -target[tile];
                for term in &self.terms {
                    for (node, feature) in scratch.nodes.iter_mut().zip(&term.features) {
                        *node = feature[tile];
                    }
                    let output = term.network.shape().forward(
                        &weights[term.parameters.clone()],
                        &mut scratch.nodes,
                        None,
                    );
                    sum = term
                        .network
                        .link
                        .apply(output)
                        .0
                        .mul_add(term.coefficients[tile], sum);
                }
                residual[tile] = sum;
            }
        })
    }

    pub fn linearise(&self, weights: &[T], at: &mut Linearisation<S, T>) {
        vectorized!(self.simd, {
            let tiles = at
                .values
                .chunks_mut(self.nodes)
                .zip(at.deltas.chunks_mut(self.nodes));
            for (tile, (values, deltas)) in tiles.enumerate() {
                for term in &self.terms {
                    let (network, weights) = (&term.network, &weights[term.parameters.clone()]);
                    let deltas = &mut deltas[term.nodes.clone()];
                    let output = network.shape().forward(
                        weights,
                        &mut values[term.nodes.clone()],
                        Some(deltas),
                    );
                    deltas[network.nodes() - 1] =
                        network.link.apply(output).1 * term.coefficients[tile];
                    network.shape().backward(weights, deltas);
                }
            }
        })
    }

    /// Sets `gradient` to the Jacobian times a vector over the points.
    pub fn pull_back(
        &self,
        at: &Linearisation<S, T>,
        vector: &[Tile<S, T>],
        gradient: &mut [f64],
        scratch: &mut Scratch<S, T>,
    ) {
        let simd = self.simd;
        vectorized!(simd, {
            scratch.sums.fill(Wide::zero(simd));
            let tiles = at
                .values
                .chunks(self.nodes)
                .zip(at.deltas.chunks(self.nodes));
            for ((values, deltas), &factor) in tiles.zip(vector) {
                for term in &self.terms {
                    let (values, deltas) =
                        (&values[term.nodes.clone()], &deltas[term.nodes.clone()]);
                    for layer in &term.network.layers {
                        let inputs = &values[layer.input..layer.output()];
                        for unit in 0..layer.units {
                            let delta = deltas[layer.output() + unit];
                            let sums = &mut scratch.sums[term.parameters.start..][layer.span(unit)];
                            sums[inputs.len()] = delta.dot_add(factor, sums[inputs.len()]);
                            let delta = delta * factor;
                            for (sum, &input) in sums.iter_mut().zip(inputs) {
                                *sum = delta.dot_add(input, *sum);
                            }
                        }
                    }
                }
            }
            for (entry, sum) in gradient.iter_mut().zip(&scratch.sums) {
                *entry = sum.sum().into();
            }
        })
    }

    /// Sets the lower triangle of `curvature` to `J C^-1 J^T`.
    pub fn curvature(
        &self,
        at: &Linearisation<S, T>,
        curvature: MatMut<T>,
        scratch: &mut Scratch<S, T>,
    ) {
        let jacobian = |tiles: Range<usize>, rows: &mut [Tile<S, T>]| {
            vectorized!(self.simd, {
                let mut rows = rows.chunks_mut(tiles.len());
                for term in &self.terms {
                    for layer in &term.network.layers {
                        for unit in 0..layer.units {
                            let delta = term.nodes.start + layer.output() + unit;
                            for (k, row) in rows.by_ref().take(layer.fan_in + 1).enumerate() {
                                let input = term.nodes.start + layer.input + k;
                                for (entry, tile) in row.iter_mut().zip(tiles.clone()) {
                                    let delta = at.deltas[tile * self.nodes + delta];
                                    let is_bias = k == layer.fan_in;
                                    *entry = if is_bias {
                                        delta
                                    } else {
                                        delta * at.values[tile * self.nodes + input]
                                    };
                                }
                            }
                        }
                    }
                }
            })
        };
        self.metric.curvature(
            curvature,
            &mut scratch.projections,
            &mut scratch.jacobian,
            jacobian,
        );
    }
}
