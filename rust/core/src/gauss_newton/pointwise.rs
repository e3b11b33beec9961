//! Data that are fixed sums over a few nodes each: points, most bins, derivatives.

use super::binning::Binning;
use super::layout::{self, Place, is_local};
use super::objective::LeastSquares;
use super::problem::Theory;
use super::sheet::{Sheet, State};
use crate::data::Metric;
use crate::measurement::Sparse;
use crate::simd::{Real, Tile};
use crate::vectorized;
use ndarray::Array2;
use pulp::Simd;
use std::ops::Range;
use std::sync::Arc;

/// A linear map, with the functions' fixed factors in it.
pub struct Sums {
    constants: Vec<f64>,
    slopes: Sparse,
}

impl Sums {
    pub fn of(theory: &Theory) -> Option<Self> {
        if !theory.map.affine || theory.parameters > 0 {
            return None;
        }
        let (constants, mut slopes) = theory.at_origin();
        let factors: Vec<_> = theory
            .functions
            .iter()
            .map(|f| f.factors.values::<1>(&[]))
            .collect();
        for (slope, &variable) in slopes.values.iter_mut().zip(&slopes.columns) {
            let (function, node) = theory.nodes[variable]?;
            *slope *= factors[function][node][0];
        }
        let local = (0..slopes.rows()).all(|row| is_local(&slopes, row));
        local.then_some(Self { constants, slopes })
    }

    /// Where each datum lies: the features of its first node, and which function that is.
    pub fn coordinates(&self, theory: &Theory) -> Array2<f64> {
        const APART: f64 = 10.0;
        let widest = theory.functions.iter().map(|f| f.network.features()).max();
        let mut places = Array2::zeros((self.slopes.rows(), widest.unwrap_or(0) + 1));
        for (row, mut place) in places.rows_mut().into_iter().enumerate() {
            let first = self.slopes.row(row).next();
            if let Some((index, node)) = first.and_then(|(variable, _)| theory.nodes[variable]) {
                let function = &theory.functions[index];
                place[0] = APART * index as f64;
                (0..function.network.features())
                    .for_each(|k| place[k + 1] = function.inputs[(node, k)]);
            }
        }
        places
    }
}

pub struct Pointwise<S: Simd, T: Real> {
    simd: S,
    metric: Arc<Metric<S, T>>,
    sheet: Sheet<S, T>,
    places: Vec<Place>,
    /// For each strip.
    coefficients: Vec<Tile<S, T>>,
    constants: Vec<Tile<S, T>>,
    weights: usize,
}

/// The k-th nodes of one function in all the data of a bin, as one node.
#[derive(Clone, Default)]
struct Merged {
    coefficient: f64,
    size: f64,
    inputs: Vec<f64>,
}

impl<S: Simd, T: Real> Pointwise<S, T> {
    pub fn new(simd: S, metric: Arc<Metric<S, T>>, theory: &Theory, sums: &Sums) -> Self {
        let (sheet, places) = layout::local(simd, theory, &sums.slopes, &metric);
        let mut coefficients = vec![Tile::zero(simd); sheet.strips.len()];
        for place in &places {
            let slope = sums.slopes.values[place.entry] / metric.scale()[place.row];
            coefficients[place.strip].lanes_mut()[place.lane] = T::of(slope);
        }
        Self {
            simd,
            constants: metric.arrange_scaled(|row| sums.constants[row]),
            metric,
            sheet,
            places,
            coefficients,
            weights: theory.weights(),
        }
    }

    /// Stands for the averages of neighbouring data. It has no offsets.
    pub fn binned(
        simd: S,
        metric: Metric<S, T>,
        theory: &Theory,
        sums: &Sums,
        binning: &Binning,
    ) -> Self {
        let mut merged = vec![vec![Vec::<Merged>::new(); binning.bins()]; theory.functions.len()];
        for (row, &(bin, weight)) in binning.places().iter().enumerate() {
            let mut depths = vec![0; theory.functions.len()];
            for (variable, slope) in sums.slopes.row(row) {
                let Some((function, node)) = theory.nodes[variable] else {
                    continue;
                };
                let (nodes, inputs) = (
                    &mut merged[function][bin],
                    theory.functions[function].inputs.row(node),
                );
                depths[function] += 1;
                nodes.resize(nodes.len().max(depths[function]), Merged::default());
                let (into, size) = (
                    &mut nodes[depths[function] - 1],
                    (weight * slope).abs() + 1e-300,
                );
                into.inputs.resize(inputs.len(), 0.0);
                into.coefficient += weight * slope;
                into.size += size;
                for (mean, input) in into.inputs.iter_mut().zip(inputs) {
                    *mean += (input - *mean) * (size / into.size);
                }
            }
        }
        let (mut sheet, mut coefficients) = (Sheet::new(simd, theory), Vec::new());
        for slots in metric.slots().chunks(Tile::<S, T>::LANES) {
            for (function, merged) in merged.iter().enumerate() {
                let deepest = slots.iter().flatten().map(|&bin| merged[bin].len()).max();
                for depth in 0..deepest.unwrap_or(0) {
                    let node = |lane: usize| {
                        slots[lane].and_then(|bin| Some((bin, merged[bin].get(depth)?)))
                    };
                    sheet.push(function, |lane, k| {
                        node(lane).map_or(0.0, |(_, node)| node.inputs[k])
                    });
                    let scaled =
                        |(bin, node): (usize, &Merged)| node.coefficient / metric.scale()[bin];
                    let lanes = (0..slots.len()).map(|lane| node(lane).map_or(0.0, scaled));
                    coefficients.push(Tile::gather(simd, lanes));
                }
            }
            sheet.end_tile();
        }
        let constants = binning.average(&sums.constants);
        Self {
            simd,
            constants: metric.arrange_scaled(|bin| constants[bin]),
            metric: Arc::new(metric),
            sheet,
            places: Vec::new(),
            coefficients,
            weights: theory.weights(),
        }
    }
}

impl<S: Simd, T: Real> LeastSquares<S, T> for Pointwise<S, T> {
    type State = State<S, T>;

    fn metric(&self) -> &Metric<S, T> {
        &self.metric
    }

    fn weights(&self) -> usize {
        self.weights
    }

    fn state(&self, offsets: &[f64]) -> Self::State {
        let mut state = self.sheet.state();
        for place in self.places.iter().take_while(|_| !offsets.is_empty()) {
            state.offsets[place.strip].lanes_mut()[place.lane] = T::of(offsets[place.variable]);
        }
        state
    }

    fn residual(
        &self,
        weights: &[f64],
        target: &[Tile<S, T>],
        residual: &mut [Tile<S, T>],
        state: &mut Self::State,
    ) {
        self.sheet.forward(weights, state);
        vectorized!(self.simd, {
            for (tile, strips) in self.sheet.tiles.iter().enumerate() {
                let mut sum = self.constants[tile] - target[tile];
                for strip in strips.clone() {
                    sum = state.outputs[strip].mul_add(self.coefficients[strip], sum);
                }
                residual[tile] = sum;
            }
        })
    }

    fn linearise(&self, weights: &[f64], state: &mut Self::State) {
        self.sheet.linearise(weights, &self.coefficients, state);
    }

    fn pull_back(&self, state: &mut Self::State, vector: &[Tile<S, T>], gradient: &mut [f64]) {
        self.sheet.pull_back(state, vector, gradient);
    }

    fn jacobian(&self, state: &Self::State, tiles: Range<usize>, rows: &mut [Tile<S, T>]) {
        self.sheet.jacobian(state, tiles, rows);
    }
}
