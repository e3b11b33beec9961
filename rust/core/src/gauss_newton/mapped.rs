//! Any measurement: formulas, physical parameters, and sums over many nodes.
//!
//! Data with few nodes go through the fused kernel, with the map's slopes as its coefficients.
//! The others are dense rows over a pool of nodes, each of which is evaluated once.

use super::layout::{self, Place, is_local};
use super::objective::LeastSquares;
use super::problem::Theory;
use super::sheet::{self, Sheet};
use crate::blocked::add_product;
use crate::data::Metric;
use crate::measurement::Sparse;
use crate::simd::{Real, Tile};
use faer::{Col, Mat};
use pulp::Simd;
use std::ops::Range;
use std::sync::Arc;

/// A dense product beats a sparse one until it has this many times the entries.
const FILLED: usize = 4;

/// One function's nodes in the dense rows.
struct Pool {
    nodes: Vec<usize>,
    strips: Range<usize>,
}

pub struct Mapped<S: Simd, T: Real> {
    simd: S,
    metric: Arc<Metric<S, T>>,
    theory: Arc<Theory>,
    local: Sheet<S, T>,
    places: Vec<Place>,
    pooled: Sheet<S, T>,
    pools: Vec<Pool>,
    /// Each variable's place in its function's pool.
    in_pool: Vec<usize>,
    /// The slot of each datum, and the slots of those with dense rows.
    slot_of: Vec<usize>,
    dense_slots: Vec<usize>,
    /// The slopes of a linear map, which never change.
    fixed: Option<Slopes<T>>,
    /// If its dense rows are mostly filled, what it adds to them: constants, and a sparse rest.
    beside_dense: Option<(Vec<f64>, Sparse)>,
}

struct Slopes<T> {
    sparse: Sparse,
    /// For each function, (dense rows, pool), in the metric's units.
    dense: Vec<Mat<T>>,
    /// The row, the physical parameter and the slope, where the map holds one itself.
    direct: Vec<(usize, usize, f64)>,
}

pub struct State<S: Simd, T: Real> {
    local: sheet::State<S, T>,
    pooled: sheet::State<S, T>,
    /// After the links, and before the factors.
    outputs: Vec<f64>,
    /// (dense rows, all weights)
    dense: Mat<T>,
    /// The rest of the derivatives by the physical parameters, as [parameter][tile].
    by_parameter: Vec<Tile<S, T>>,
}

impl<S: Simd, T: Real> Mapped<S, T> {
    const LANES: usize = Tile::<S, T>::LANES;

    pub fn new(simd: S, metric: Arc<Metric<S, T>>, theory: Arc<Theory>) -> Self {
        let (constants, slopes) = theory.at_origin();
        let (local, places) = layout::local(simd, &theory, &slopes, &metric);
        let (mut slot_of, mut dense_slots) = (vec![0; slopes.rows()], Vec::new());
        let mut is_pooled = vec![false; theory.variables()];
        for (slot, row) in metric.slots().iter().enumerate() {
            let Some(row) = *row else { continue };
            slot_of[row] = slot;
            if !is_local(&slopes, row) {
                dense_slots.push(slot);
                slopes
                    .row(row)
                    .for_each(|(variable, _)| is_pooled[variable] = true);
            }
        }
        let (mut pooled, mut pools) = (Sheet::new(simd, &theory), Vec::new());
        let mut in_pool = vec![0; theory.variables()];
        for (index, function) in theory.functions.iter().enumerate() {
            let all = 0..function.variables.len();
            let nodes: Vec<usize> = all
                .filter(|&node| is_pooled[function.variables[node]])
                .collect();
            (nodes.iter().enumerate())
                .for_each(|(at, &node)| in_pool[function.variables[node]] = at);
            let first = pooled.strips.len();
            for part in nodes.chunks(Self::LANES) {
                pooled.push(index, |lane, k| {
                    part.get(lane)
                        .map_or(0.0, |&node| function.inputs[(node, k)])
                });
            }
            let strips = first..pooled.strips.len();
            pools.push(Pool { nodes, strips });
        }
        let mut mapped = Self {
            simd,
            metric,
            theory,
            local,
            places,
            pooled,
            pools,
            in_pool,
            slot_of,
            dense_slots,
            fixed: None,
            beside_dense: None,
        };
        let nodes: usize = mapped.pools.iter().map(|pool| pool.nodes.len()).sum();
        let cells = mapped.dense_slots.len() * nodes;
        if mapped.theory.map.affine && (1..FILLED * slopes.values.len()).contains(&cells) {
            let count = mapped.theory.parameters;
            let rest = slopes.filtered(|row, variable| variable < count || is_local(&slopes, row));
            mapped.beside_dense = Some((constants, rest));
        }
        mapped.fixed = mapped.theory.map.affine.then(|| mapped.with_dense(slopes));
        mapped
    }

    fn with_dense(&self, sparse: Sparse) -> Slopes<T> {
        let zeros = |pool: &Pool| Mat::zeros(self.dense_slots.len(), pool.nodes.len());
        let mut dense: Vec<Mat<T>> = self.pools.iter().map(zeros).collect();
        let rows = self
            .dense_slots
            .iter()
            .filter_map(|&slot| self.metric.slots()[slot]);
        for (index, row) in rows.enumerate() {
            let unit = self.metric.scale()[row].recip();
            for (variable, slope) in sparse.row(row) {
                if let Some((function, _)) = self.theory.nodes[variable] {
                    dense[function][(index, self.in_pool[variable])] = T::of(slope * unit);
                }
            }
        }
        let (count, mut direct) = (self.theory.parameters, Vec::new());
        for row in (0..sparse.rows()).take_while(|_| self.theory.map.lowest < count) {
            let own = sparse.row(row).filter(|&(at, _)| at < count);
            direct.extend(own.map(|(parameter, slope)| (row, parameter, slope)));
        }
        Slopes {
            sparse,
            dense,
            direct,
        }
    }

    /// The map's values, in the metric's order and units.
    fn predict(&self, variables: &[f64]) -> Vec<Tile<S, T>> {
        let at = variables.as_chunks::<1>().0;
        let (Some((constants, rest)), Some(slopes)) = (&self.beside_dense, &self.fixed) else {
            let values = self.theory.map.values(at);
            return self.metric.arrange_scaled(|row| values[row][0]);
        };
        let values = rest.times(at);
        let mut tiles = (self.metric).arrange_scaled(|row| constants[row] + values[row][0]);
        let mut sums = Col::zeros(self.dense_slots.len());
        for (index, (pool, dense)) in self.pools.iter().zip(&slopes.dense).enumerate() {
            let own = &self.theory.functions[index].variables;
            let values = Col::from_fn(pool.nodes.len(), |k| T::of(variables[own[pool.nodes[k]]]));
            add_product(sums.as_mat_mut(), dense.as_ref(), values.as_mat());
        }
        for (&slot, &sum) in self.dense_slots.iter().zip(sums.iter()) {
            tiles[slot / Self::LANES].lanes_mut()[slot % Self::LANES] += sum;
        }
        tiles
    }

    /// The strip, the lane and the variable of each node in the pools.
    fn pooled_places(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        (self.pools.iter().zip(&self.theory.functions)).flat_map(|(pool, function)| {
            let place = |(at, &node): (usize, &usize)| {
                (
                    pool.strips.start + at / Self::LANES,
                    at % Self::LANES,
                    function.variables[node],
                )
            };
            pool.nodes.iter().enumerate().map(place)
        })
    }

    fn forward(&self, weights: &[f64], state: &mut State<S, T>) {
        self.local.forward(weights, &mut state.local);
        self.pooled.forward(weights, &mut state.pooled);
        for place in &self.places {
            state.outputs[place.variable] =
                state.local.outputs[place.strip].lanes()[place.lane].into();
        }
        for (strip, lane, variable) in self.pooled_places() {
            state.outputs[variable] = state.pooled.outputs[strip].lanes()[lane].into();
        }
    }

    fn parameters<'a>(&self, weights: &'a [f64]) -> &'a [f64] {
        &weights[weights.len() - self.theory.parameters..]
    }

    fn variables<'a>(
        &self,
        weights: &[f64],
        outputs: &[f64],
        factors: impl Iterator<Item = &'a [f64]>,
    ) -> Vec<f64> {
        let mut variables = outputs.to_vec();
        variables[..self.theory.parameters].copy_from_slice(self.parameters(weights));
        for (function, factors) in self.theory.functions.iter().zip(factors) {
            (function.variables.iter().zip(factors))
                .for_each(|(&at, factor)| variables[at] *= factor);
        }
        variables
    }

    /// The dense rows' part through one function, given its factors and their slopes.
    fn pool_jacobian(
        &self,
        index: usize,
        (factors, by): &(Vec<f64>, Sparse),
        slopes: &Mat<T>,
        state: &mut State<S, T>,
    ) {
        let (pool, span) = (&self.pools[index], self.theory.spans[index].clone());
        let mut own = Mat::<T>::zeros(pool.nodes.len(), span.len());
        let mut rows = vec![Tile::zero(self.simd); span.len()];
        for (part, strip) in pool.strips.clone().enumerate() {
            self.pooled.own_jacobian(&state.pooled, strip, &mut rows);
            let nodes = &pool.nodes[part * Self::LANES..];
            for (weight, row) in rows.iter().enumerate() {
                let column = &mut own.col_as_slice_mut(weight)[part * Self::LANES..];
                for ((entry, &slope), &node) in column.iter_mut().zip(row.lanes()).zip(nodes) {
                    *entry = slope * T::of(factors[node]);
                }
            }
        }
        add_product(
            state.dense.subcols_mut(span.start, span.len()),
            slopes.as_ref(),
            own.as_ref(),
        );
        if !by.values.is_empty() {
            let count = self.theory.parameters;
            let mut through = Mat::<T>::zeros(pool.nodes.len(), count);
            for (at, &node) in pool.nodes.iter().enumerate() {
                let output = state.outputs[self.theory.functions[index].variables[node]];
                by.row(node)
                    .for_each(|(q, slope)| through[(at, q)] = T::of(slope * output));
            }
            // A prefactor holds few of the parameters.
            for q in (0..count).filter(|q| by.columns.contains(q)) {
                let column = state.dense.subcols_mut(self.weights() - count + q, 1);
                add_product(column, slopes.as_ref(), through.subcols(q, 1));
            }
        }
    }
}

impl<S: Simd, T: Real> LeastSquares<S, T> for Mapped<S, T> {
    type State = State<S, T>;

    fn metric(&self) -> &Metric<S, T> {
        &self.metric
    }

    fn weights(&self) -> usize {
        self.theory.weights()
    }

    fn state(&self, offsets: &[f64]) -> Self::State {
        let (mut local, mut pooled) = (self.local.state(), self.pooled.state());
        if !offsets.is_empty() {
            for place in &self.places {
                local.offsets[place.strip].lanes_mut()[place.lane] = T::of(offsets[place.variable]);
            }
            for (strip, lane, variable) in self.pooled_places() {
                pooled.offsets[strip].lanes_mut()[lane] = T::of(offsets[variable]);
            }
        }
        State {
            local,
            pooled,
            outputs: vec![0.0; self.theory.variables()],
            dense: Mat::zeros(self.dense_slots.len(), self.weights()),
            by_parameter: vec![Tile::zero(self.simd); self.theory.parameters * self.metric.tiles()],
        }
    }

    fn residual(
        &self,
        weights: &[f64],
        target: &[Tile<S, T>],
        residual: &mut [Tile<S, T>],
        state: &mut Self::State,
    ) {
        self.forward(weights, state);
        let parameters = self.parameters(weights).as_chunks::<1>().0;
        let factors: Vec<_> = self
            .theory
            .functions
            .iter()
            .map(|f| f.factors.values(parameters))
            .collect();
        let variables = self.variables(
            weights,
            &state.outputs,
            factors.iter().map(|f| f.as_flattened()),
        );
        for (tile, predicted) in self.predict(&variables).into_iter().enumerate() {
            residual[tile] = predicted - target[tile];
        }
    }

    fn linearise(&self, weights: &[f64], state: &mut Self::State) {
        let (theory, zero) = (&self.theory, Tile::zero(self.simd));
        self.forward(weights, state);
        let parameters = self.parameters(weights);
        let factors: Vec<_> = theory
            .functions
            .iter()
            .map(|f| f.factors.linearise(parameters))
            .collect();
        let current = self.fixed.is_none().then(|| {
            let at = self.variables(weights, &state.outputs, factors.iter().map(|f| &f.0[..]));
            self.with_dense(theory.map.linearise(&at).1)
        });
        let Some(slopes) = self.fixed.as_ref().or(current.as_ref()) else {
            return;
        };

        state.by_parameter.fill(zero);
        let mut add = |parameter: usize, row: usize, slope: f64| {
            let slot = parameter * self.metric.slots().len() + self.slot_of[row];
            state.by_parameter[slot / Self::LANES].lanes_mut()[slot % Self::LANES] +=
                T::of(slope / self.metric.scale()[row]);
        };
        let mut coefficients = vec![zero; self.local.strips.len()];
        for place in &self.places {
            let (factors, by) = &factors[self.local.strips[place.strip].function];
            let slope = slopes.sparse.values[place.entry];
            coefficients[place.strip].lanes_mut()[place.lane] =
                T::of(slope * factors[place.node] / self.metric.scale()[place.row]);
            for (parameter, inner) in by.row(place.node) {
                add(
                    parameter,
                    place.row,
                    slope * inner * state.outputs[place.variable],
                );
            }
        }
        for &(row, parameter, slope) in &slopes.direct {
            add(parameter, row, slope);
        }
        self.local
            .linearise(weights, &coefficients, &mut state.local);

        let ones = vec![zero.constant(1.0); self.pooled.strips.len()];
        self.pooled.linearise(weights, &ones, &mut state.pooled);
        state.dense.fill(T::of(0.0));
        for (index, (factors, dense)) in factors.iter().zip(&slopes.dense).enumerate() {
            self.pool_jacobian(index, factors, dense, state);
        }
    }

    fn pull_back(&self, state: &mut Self::State, vector: &[Tile<S, T>], gradient: &mut [f64]) {
        self.local.pull_back(&mut state.local, vector, gradient);
        let first = self.weights() - self.theory.parameters;
        for (entry, row) in gradient[first..]
            .iter_mut()
            .zip(state.by_parameter.chunks(vector.len()))
        {
            let products = row
                .iter()
                .zip(vector)
                .map(|(&a, &b)| Into::<f64>::into((a * b).sum()));
            *entry = products.sum();
        }
        let lane = |slot: usize| vector[slot / Self::LANES].lanes()[slot % Self::LANES];
        let dense = Col::from_fn(self.dense_slots.len(), |i| lane(self.dense_slots[i]));
        let mut product = Col::zeros(gradient.len());
        add_product(
            product.as_mat_mut(),
            state.dense.transpose(),
            dense.as_mat(),
        );
        (gradient.iter_mut().zip(product.iter())).for_each(|(entry, &more)| *entry += more.into());
    }

    fn jacobian(&self, state: &Self::State, tiles: Range<usize>, rows: &mut [Tile<S, T>]) {
        self.local.jacobian(&state.local, tiles.clone(), rows);
        let first = (self.weights() - self.theory.parameters) * tiles.len();
        let wanted = state.by_parameter.chunks(self.metric.tiles());
        for (row, all) in rows[first..].chunks_mut(tiles.len()).zip(wanted) {
            row.copy_from_slice(&all[tiles.clone()]);
        }
        let [from, to] = [tiles.start, tiles.end].map(|tile| {
            self.dense_slots
                .partition_point(|&slot| slot < tile * Self::LANES)
        });
        for (weight, row) in rows.chunks_mut(tiles.len()).enumerate() {
            let mut column = &state.dense.col_as_slice(weight)[from..to];
            let mut slots = &self.dense_slots[from..to];
            // Whole tiles of dense rows need no scattering.
            while slots.len() >= Self::LANES
                && slots[0].is_multiple_of(Self::LANES)
                && slots[Self::LANES - 1] == slots[0] + Self::LANES - 1
            {
                let lanes = row[slots[0] / Self::LANES - tiles.start].lanes_mut();
                (lanes.iter_mut().zip(&column[..Self::LANES])).for_each(|(l, &slope)| *l += slope);
                (slots, column) = (&slots[Self::LANES..], &column[Self::LANES..]);
            }
            for (&slot, &slope) in slots.iter().zip(column) {
                row[slot / Self::LANES - tiles.start].lanes_mut()[slot % Self::LANES] += slope;
            }
        }
    }
}
