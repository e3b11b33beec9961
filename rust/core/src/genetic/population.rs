//! The genetic epoch of one replica.
//!
//! The survivors keep the value of every node at every point. A mutant differs from its parent
//! in a weight or two, so only the nodes downstream of those are computed again.

use super::{Learner, Problem, Schedule};
use crate::data::Metric;
use crate::network::Activation;
use crate::simd::Tile;
use crate::{Control, Result, vectorized};
use pulp::Simd;
use rayon::prelude::*;
use std::ops::Range;

/// One node at a run of points: as many as the registers can sum at once.
const STRIP: usize = 3;
type Strip<S> = [Tile<S, f32>; STRIP];

/// A node that has weights, in the numbering of all the terms together.
#[derive(Clone)]
struct Unit {
    node: usize,
    inputs: Range<usize>,
    weights: Range<usize>,
    activation: Activation,
}

#[derive(Clone)]
pub(super) struct Genome {
    pub weights: Vec<f32>,
    pub parent: usize,
    /// The units that differ from the parent's, in order.
    stale: Vec<usize>,
    /// The same, as a flag for each node.
    differs: Vec<bool>,
}

/// One replica's data, and the networks as a list of units.
pub(super) struct Habitat<'a, S: Simd> {
    simd: S,
    metric: &'a Metric<S, f32>,
    units: Vec<Unit>,
    nodes: usize,
    /// Each term's output node, and its coefficients.
    outputs: Vec<(usize, Vec<Tile<S, f32>>)>,
    target: Vec<Tile<S, f32>>,
    /// [strip][node], with only the features filled in.
    pub blank: Vec<Strip<S>>,
}

impl<'a, S: Simd> Habitat<'a, S> {
    pub fn new(
        simd: S,
        problem: &Problem,
        metric: &'a Metric<S, f32>,
        values: &[f64],
        factors: &[f64],
    ) -> Self {
        let nodes: usize = problem.terms.iter().map(|term| term.network.nodes()).sum();
        let mut blank = vec![[Tile::zero(simd); STRIP]; nodes * metric.tiles().div_ceil(STRIP)];
        let (mut first_node, mut first_weight) = (0_usize, 0);
 let (mut units, mut outputs) =
            (Vec::new(), Vec::new());
        for term in problem.terms {
            let network = &term.network;
            for (index, feature) in term.features.columns().into_iter().enumerate() {
                for (tile, values) in metric.arrange(|i| feature[i]).into_iter().enumerate() {
                    blank[tile / STRIP * nodes + first_node + index][tile % STRIP] = values;
                }
            }
            for layer in &network.layers {
                let is_last = layer.output() + 1 == network.nodes();
                units.extend((0..layer.units).map(|unit| Unit {
                    node: first_node + layer.output() + unit,
                    inputs: first_node + layer.input..first_node + layer.output(),
                    weights: first_weight + layer.span(unit).start
                        ..first_weight + layer.span(unit).end,
                    activation: if is_last {
                        network.link
                    } else {
                        network.activation
                    },
                }));
            }
            (first_node, first_weight) = (
                first_node + network.nodes(),
                first_weight + network.parameters(),
            );
            outputs.push((
                first_node - 1,
                metric.arrange_scaled(|i| term.coefficients[i] / factors[i]),
            ));
        }
        let target = metric.arrange_scaled(|i| values[i] / factors[i]);
        Self {
            simd,
            metric,
            units,
            nodes,
            outputs,
            target,
            blank,
        }
    }

    /// A genome that owes nothing to its parent but the features.
    pub fn founder(&self, weights: Vec<f32>) -> Genome {
        let all: Vec<usize> = (0..weights.len()).collect();
        let mut genome = Genome { weights, parent: 0, stale: Vec::new(), differs: vec![false; self.nodes] };
        self.mark_stale(&mut genome, &all);
        genome
    }

    pub fn mark_stale(&self, genome: &mut Genome, changed: &[usize]) {
        genome.stale.clear();
        for (index, unit) in self.units.iter().enumerate() {
            genome.differs[unit.node] = changed.iter().any(|weight| unit.weights.contains(weight))
                || genome.differs[unit.inputs.clone()].contains(&true);
            if genome.differs[unit.node] {
                genome.stale.push(index);
            }
        }
    }

    /// Computes into `own` the nodes that differ from the parent's.
    #[inline(always)]
    fn refresh(&self, genome: &Genome, parent: &[Strip<S>], own: &mut [Strip<S>]) {
        for &index in &genome.stale {
            let unit = &self.units[index];
            let weights = &genome.weights[unit.weights.clone()];
            let mut sums = [Tile::splat(self.simd, weights[weights.len() - 1]); STRIP];
            for (node, &weight) in unit.inputs.clone().zip(weights) {
                let input = &(if genome.differs[node] { &*own } else { parent })[node];
                for t in 0..STRIP {
                    sums[t] = input[t].scale_add(weight, sums[t]);
                }
            }
            let output = &mut own[unit.node];
            match unit.activation {
                Activation::Linear => *output = sums,
                Activation::Sigmoid => *output = [sums[0].sigmoid(), sums[1].sigmoid(), sums[2].sigmoid()],
                other => {
                    *output = sums;
                    for tile in output {
                        *tile = other.apply(*tile).0;
                    }
                }
            }
        }
    }

    /// Turns a parent's nodes into its child's.
    pub fn grow(&self, genome: &Genome, nodes: &mut [Strip<S>], own: &mut [Strip<S>]) {
        vectorized!(self.simd, {
            for parent in nodes.chunks_mut(self.nodes) {
                self.refresh(genome, parent, own);
                for &index in &genome.stale {
                    parent[self.units[index].node] = own[self.units[index].node];
                }
            }
        })
    }

    /// Room for the nodes of one strip, and for the residuals of some genomes.
    pub fn scratch(&self, genomes: usize) -> Scratch<S> {
        let residuals = vec![Tile::zero(self.simd); genomes * self.target.len()];
        Scratch { own: self.blank[..self.nodes].to_vec(), residuals }
    }

    /// Sets `errors` to the chi2 of each genome. Those of one parent should be neighbours.
    pub fn score(&self, genomes: &[Genome], parents: &[Vec<Strip<S>>], scratch: &mut Scratch<S>, errors: &mut [f64]) {
        let (tiles, Scratch { own, residuals }) = (self.target.len(), scratch);
        vectorized!(self.simd, {
            for strip in 0..tiles.div_ceil(STRIP) {
                for (genome, residuals) in genomes.iter().zip(residuals.chunks_mut(tiles)) {
                    let parent = &parents[genome.parent][strip * self.nodes..][..self.nodes];
                    self.refresh(genome, parent, own);
                    for tile in strip * STRIP..tiles.min((strip + 1) * STRIP) {
                        let mut residual = -self.target[tile];
                        for &(node, ref coefficients) in &self.outputs {
                            let output = &(if genome.differs[node] { &**own } else { parent })[node];
                            residual = output[tile - strip * STRIP].mul_add(coefficients[tile], residual);
                        }
                        residuals[tile] = residual;
                    }
                }
            }
        });
        self.metric.chi2_of_rows(residuals, errors);
    }
}

pub(super) struct Scratch<S: Simd> {
    pub own: Vec<Strip<S>>,
    residuals: Vec<Tile<S, f32>>,
}

/// Scores each generation's mutants in `crews` parallel groups, with the same result for any number.
pub(super) fn evolve<S: Simd>(
    simd: S,
    problem: &Problem,
    metric: &Metric<S, f32>,
    schedule: &Schedule,
    learner: &mut Learner,
    crews: usize,
    control: &Control,
) -> Result<()> {
    let breeding = &schedule.breeding;
let crew = breeding.mutants.div_ceil(crews.max(1));
    let ones = vec![1.0; learner.factors.len()];
    let factors = if schedule.rescale {
        &learner.factors
    } else {
        &ones
    };
    let habitat = Habitat::new(simd, problem, metric, &learner.values, factors);
    let founder = habitat.founder(learner.trained.weights.clone());
    let mut nodes = vec![habitat.blank.clone()];
    let mut scratch: Vec<_> = (0..breeding.mutants.div_ceil(crew)).map(|_| habitat.scratch(crew)).collect();
    habitat.grow(&founder, &mut nodes[0], &mut scratch[0].own);
    let mut errors = vec![0.0; breeding.mutants];
    let mut mutants = vec![founder.clone(); breeding.mutants];
    habitat.score(
        &mutants[..1],
        &nodes,
        &mut scratch[0], &mut errors[..1],
    );
    learner.trained.chi2 = errors[0];

    nodes.resize(breeding.survivors, nodes[0].clone());
    let mut next_nodes = nodes.clone();
    let mut survivors = vec![founder.weights; breeding.survivors];
    let (mut generation, mut changed) = (0, Vec::new());
    for &mark in &schedule.generation_marks {
        while generation < mark {
            control.check()?;
            for (index, mutant) in mutants.iter_mut().enumerate() {
                mutant.parent = index * breeding.survivors / breeding.mutants;
                mutant.weights.copy_from_slice(&survivors[mutant.parent]);
                breeding.mutate(&mut mutant.weights, &mut changed, &mut learner.stream);
                habitat.mark_stale(mutant, &changed);
            }
            if let [scratch] = &mut scratch[..] {
                habitat.score(&mutants, &nodes, scratch, &mut errors);
            } else {
                let groups = (mutants.par_chunks(crew), &mut scratch, errors.par_chunks_mut(crew));
                groups.into_par_iter().for_each(|(mutants, scratch, errors)| habitat.score(mutants, &nodes, scratch, errors));
            }
            let chosen = breeding.select(&errors, &mut learner.stream);
            let parents: Vec<usize> = chosen.iter().map(|&index| mutants[index].parent).collect();
            for (place, &index) in chosen.iter().enumerate() {
                // The last child of a parent takes over its nodes; the others copy them.
                if parents[place + 1..].contains(&parents[place]) {
                    next_nodes[place].copy_from_slice(&nodes[parents[place]]);
                } else {
                    std::mem::swap(&mut next_nodes[place], &mut nodes[parents[place]]);
                }
                habitat.grow(&mutants[index], &mut next_nodes[place], &mut scratch[0].own);
                survivors[place].copy_from_slice(&mutants[index].weights);
            }
            std::mem::swap(&mut nodes, &mut next_nodes);
            learner.trained.chi2 = errors[chosen[0]];
            generation += 1;
        }
        learner.trained.history.extend(&survivors[0]);
    }
    learner.trained.weights = survivors.swap_remove(0);
    Ok(())
}
