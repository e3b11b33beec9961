//! The fused kernel: networks at nodes that are laid out in tiles.
//!
//! A strip is one function at one tile of nodes. Each tile of results is a weighted sum of some
//! strips: one for values at points, and one for each quadrature node of a bin.

use super::problem::Theory;
use crate::network::{Network, weighted_sum};
use crate::simd::{Real, Tile, Wide};
use crate::vectorized;
use pulp::Simd;
use std::ops::Range;

pub struct Strip<S: Simd, T: Real> {
    pub function: usize,
    pub inputs: Vec<Tile<S, T>>,
}

pub struct Sheet<S: Simd, T: Real> {
    simd: S,
    networks: Vec<(Network, Range<usize>)>,
    pub strips: Vec<Strip<S, T>>,
    /// The strips of each tile of results, in the order of their functions.
    pub tiles: Vec<Range<usize>>,
    /// Where each strip's units start in a [`State`], and then their count.
    starts: Vec<usize>,
}

type Factors<'a, S, T> = (&'a [Tile<S, T>], &'a [Tile<S, T>], usize);

pub struct State<S: Simd, T: Real> {
    weights: Vec<T>,
    /// Every unit of every strip. With `deltas` it is a Jacobian in factored form.
    values: Vec<Tile<S, T>>,
    /// The derivative of the result by each unit's weighted sum.
    deltas: Vec<Tile<S, T>>,
    units: Vec<Tile<S, T>>,
    sums: Vec<Wide<S, T, 1>>,
    /// For each strip, what adds to the network's output before the link.
    pub offsets: Vec<Tile<S, T>>,
    /// For each strip, the output after the link.
    pub outputs: Vec<Tile<S, T>>,
}

/// With no hidden layer, the inputs are all the units below the output, and no replica copies them.
#[inline(always)]
fn shared(network: &Network) -> usize {
    if network.layers.len() == 1 {
        network.features()
    } else {
        0
    }
}

impl<S: Simd, T: Real> Sheet<S, T> {
    /// A strip's units, its deltas, and the unit that the first of those belongs to.
    #[inline(always)]
    fn factors<'a>(
        &'a self,
        strip: usize,
        values: &'a [Tile<S, T>],
        deltas: &'a [Tile<S, T>],
    ) -> Factors<'a, S, T> {
        let (start, first) = (
            self.starts[strip],
            shared(&self.networks[self.strips[strip].function].0),
        );
        let values = if first == 0 {
            &values[start..]
        } else {
            &self.strips[strip].inputs[..]
        };
        (values, &deltas[start..], first)
    }

    pub fn new(simd: S, theory: &Theory) -> Self {
        let networks = theory.functions.iter().map(|f| f.network.clone());
        Self {
            simd,
            networks: networks.zip(theory.spans.iter().cloned()).collect(),
            strips: Vec::new(),
            tiles: Vec::new(),
            starts: vec![0],
        }
    }

    /// Adds a strip to the open tile. `input(lane, column)` gives what the network sees.
    pub fn push(&mut self, function: usize, input: impl Fn(usize, usize) -> f64) {
        let network = &self.networks[function].0;
        let column = |k| Tile::gather(self.simd, (0..Tile::<S, T>::LANES).map(|i| input(i, k)));
        let inputs = (0..network.inputs()).map(column).collect();
        let kept = network.nodes() - shared(network);
        self.starts.push(self.starts[self.strips.len()] + kept);
        self.strips.push(Strip { function, inputs });
    }

    pub fn end_tile(&mut self) {
        let first = self.tiles.last().map_or(0, |strips| strips.end);
        self.tiles.push(first..self.strips.len());
    }

    fn weights(&self) -> usize {
        self.networks.last().map_or(0, |(_, span)| span.end)
    }

    pub fn state(&self) -> State<S, T> {
        let zeros = |count| vec![Tile::zero(self.simd); count];
        let mut values = zeros(self.starts[self.strips.len()]);
        for (strip, &start) in self.strips.iter().zip(&self.starts) {
            let network = &self.networks[strip.function].0;
            if shared(network) == 0 {
                network.place(&strip.inputs, &mut values[start..]);
            }
        }
        let widest = self.networks.iter().map(|(network, _)| network.nodes());
        State {
            weights: vec![T::of(0.0); self.weights()],
            deltas: zeros(values.len()),
            values,
            units: zeros(widest.max().unwrap_or(0)),
            sums: vec![Wide::zero(self.simd); self.weights()],
            offsets: zeros(self.strips.len()),
            outputs: zeros(self.strips.len()),
        }
    }

    /// Sets the state's `outputs`, and leaves its linearisation alone.
    pub fn forward(&self, weights: &[f64], state: &mut State<S, T>) {
        (state.weights.iter_mut().zip(weights)).for_each(|(own, &weight)| *own = T::of(weight));
        vectorized!(self.simd, {
            for (index, strip) in self.strips.iter().enumerate() {
                let (network, span) = &self.networks[strip.function];
                let weights = &state.weights[span.clone()];
                let output = if shared(network) > 0 {
                    weighted_sum(weights, &strip.inputs)
                } else {
                    network.place(&strip.inputs, &mut state.units);
                    network.shape().forward(weights, &mut state.units, None)
                };
                state.outputs[index] = network.link.apply(output + state.offsets[index]).0;
            }
        })
    }

    /// `coefficients` are the derivatives of the results by each strip's output.
    pub fn linearise(&self, weights: &[f64], coefficients: &[Tile<S, T>], state: &mut State<S, T>) {
        (state.weights.iter_mut().zip(weights)).for_each(|(own, &weight)| *own = T::of(weight));
        vectorized!(self.simd, {
            for (index, strip) in self.strips.iter().enumerate() {
                let (network, span) = &self.networks[strip.function];
                let units = self.starts[index]..self.starts[index + 1];
                let (values, deltas) = (&mut state.values[units.clone()], &mut state.deltas[units]);
                let weights = &state.weights[span.clone()];
                let output = if shared(network) > 0 {
                    weighted_sum(weights, &strip.inputs)
                } else {
                    network.shape().forward(weights, values, Some(deltas))
                };
                let slope = network.link.apply(output + state.offsets[index]).1;
                deltas[deltas.len() - 1] = slope * coefficients[index];
                network.shape().backward(weights, deltas);
            }
        })
    }

    /// Sets the networks' part of `gradient` to the Jacobian times a vector over the results.
    pub fn pull_back(&self, state: &mut State<S, T>, vector: &[Tile<S, T>], gradient: &mut [f64]) {
        let simd = self.simd;
        vectorized!(simd, {
            state.sums.fill(Wide::zero(simd));
            for (strips, &factor) in self.tiles.iter().zip(vector) {
                for index in strips.clone() {
                    let (network, span) = &self.networks[self.strips[index].function];
                    let (values, deltas, first) = self.factors(index, &state.values, &state.deltas);
                    for layer in &network.layers {
                        let inputs = &values[layer.input..layer.output()];
                        for unit in 0..layer.units {
                            let delta = deltas[layer.output() + unit - first];
                            let sums = &mut state.sums[span.start..][layer.span(unit)];
                            sums[inputs.len()] = delta.dot_add(factor, sums[inputs.len()]);
                            let delta = delta * factor;
                            for (sum, &input) in sums.iter_mut().zip(inputs) {
                                *sum = delta.dot_add(input, *sum);
                            }
                        }
                    }
                }
            }
            for (entry, sum) in gradient.iter_mut().zip(&state.sums) {
                *entry = sum.sum().into();
            }
        })
    }

    /// Sets, or with `ADD` adds to, `rows[weight * stride]` for the weights of a strip's network.
    #[inline(always)]
    fn strip_jacobian<const ADD: bool>(
        &self,
        state: &State<S, T>,
        strip: usize,
        rows: &mut [Tile<S, T>],
        stride: usize,
    ) {
        let (values, deltas, first) = self.factors(strip, &state.values, &state.deltas);
        let mut at = 0;
        for layer in &self.networks[self.strips[strip].function].0.layers {
            for &delta in &deltas[layer.output() - first..][..layer.units] {
                for &input in &values[layer.input..layer.output()] {
                    rows[at] = if ADD {
                        delta.mul_add(input, rows[at])
                    } else {
                        delta * input
                    };
                    at += stride;
                }
                rows[at] = if ADD { delta + rows[at] } else { delta };
                at += stride;
            }
        }
    }

    /// The Jacobian of one strip, by the weights of its own network.
    pub fn own_jacobian(&self, state: &State<S, T>, strip: usize, rows: &mut [Tile<S, T>]) {
        vectorized!(self.simd, {
            self.strip_jacobian::<false>(state, strip, rows, 1)
        })
    }

    /// Fills in the networks' rows of the Jacobian, as [weight][tile].
    pub fn jacobian(&self, state: &State<S, T>, tiles: Range<usize>, rows: &mut [Tile<S, T>]) {
        let stride = tiles.len();
        vectorized!(self.simd, {
            for (column, strips) in self.tiles[tiles].iter().enumerate() {
                let mut strip = strips.start;
                for (function, (_, span)) in self.networks.iter().enumerate() {
                    let (rows, first) = (&mut rows[span.start * stride + column..], strip);
                    while strip < strips.end && self.strips[strip].function == function {
                        if strip == first {
                            self.strip_jacobian::<false>(state, strip, rows, stride);
                        } else {
                            self.strip_jacobian::<true>(state, strip, rows, stride);
                        }
                        strip += 1;
                    }
                    if strip == first {
                        (0..span.len()).for_each(|p| rows[p * stride] = Tile::zero(self.simd));
                    }
                }
            }
        })
    }
}
