//! The genetic epoch of one replica.
//!
//! The survivors keep the value of every node at every point. A mutant differs from its parent
//! in a weight or two, so only the nodes downstream of those are computed again.

use super::{Learner, Problem, Schedule};
use crate::data::Metric;
use crate::network::{Activation, weighted_sum};
use crate::simd::Tile;
use crate::{Control, Result, vectorized};
use pulp::Simd;
use rayon::prelude::*;
use std::ops::Range;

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
    /// [tile][node], with only the features filled in.
    pub blank: Vec<Tile<S, f32>>,
}

impl<'a, S: Simd> Habitat<'a, S> {
    pub fn new(
        simd: S,
        problem: &Problem,
        metric: &'a Metric<S, f32>,
        values: &[f64],
        factors: &[f64],
    ) -> Self {
        let nodes = problem.terms.iter().map(|term| term.network.nodes()).sum();
        let mut blank = vec![Tile::zero(simd); nodes * metric.tiles()];
        let (mut units, mut outputs, mut first_node, mut first_weight) =
            (Vec::new(), Vec::new(), 0, 0);
        for term in problem.terms {
            let network = &term.network;
            for (index, feature) in term.features.columns().into_iter().enumerate() {
                for (tile, values) in metric.arrange(|i| feature[i]).into_iter().enumerate() {
                    blank[tile * nodes + first_node + index] = values;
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
        Genome {
            weights,
            parent: 0,
            stale: (0..self.units.len()).collect(),
        }
    }

    pub fn mark_stale(&self, genome: &mut Genome, changed: &[usize]) {
        genome.stale.clear();
        for (index, unit) in self.units.iter().enumerate() {
            if changed.iter().any(|weight| unit.weights.contains(weight))
                || genome
                    .stale
                    .iter()
                    .any(|&other| unit.inputs.contains(&self.units[other].node))
            {
                genome.stale.push(index);
            }
        }
    }

    #[inline(always)]
    fn refresh(&self, genome: &Genome, nodes: &mut [Tile<S, f32>]) {
        for &index in &genome.stale {
            let unit = &self.units[index];
            let sum = weighted_sum(
                &genome.weights[unit.weights.clone()],
                &nodes[unit.inputs.clone()],
            );
            nodes[unit.node] = unit.activation.apply(sum).0;
        }
    }

    /// Turns a parent's nodes into its child's.
    pub fn grow(&self, genome: &Genome, nodes: &mut [Tile<S, f32>]) {
        vectorized!(self.simd, {
            for tile in nodes.chunks_mut(self.nodes) {
                self.refresh(genome, tile);
            }
        })
    }

    /// Sets `errors` to the chi2 of each genome. Those of one parent should be neighbours.
    pub fn score(
        &self,
        genomes: &[Genome],
        parents: &[Vec<Tile<S, f32>>],
        residuals: &mut [Tile<S, f32>],
        errors: &mut [f64],
    ) {
        let tiles = self.target.len();
        vectorized!(self.simd, {
            let mut nodes = vec![Tile::zero(self.simd); self.nodes];
            for tile in 0..tiles {
                let mut loaded = usize::MAX;
                for (index, genome) in genomes.iter().enumerate() {
                    let parent = &parents[genome.parent][tile * self.nodes..][..self.nodes];
                    if loaded != genome.parent {
                        nodes.copy_from_slice(parent);
                        loaded = genome.parent;
                    }
                    self.refresh(genome, &mut nodes);
                    let mut residual = -self.target[tile];
                    for (node, coefficients) in &self.outputs {
                        residual = nodes[*node].mul_add(coefficients[tile], residual);
                    }
                    residuals[index * tiles + tile] = residual;
                    for &stale in &genome.stale {
                        nodes[self.units[stale].node] = parent[self.units[stale].node];
                    }
                }
            }
        });
        self.metric.chi2_of_rows(residuals, errors);
    }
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
    let (breeding, tiles) = (&schedule.breeding, metric.tiles());
    let ones = vec![1.0; learner.factors.len()];
    let factors = if schedule.rescale {
        &learner.factors
    } else {
        &ones
    };
    let habitat = Habitat::new(simd, problem, metric, &learner.values, factors);
    let founder = habitat.founder(learner.trained.weights.clone());
    let mut nodes = vec![habitat.blank.clone()];
    habitat.grow(&founder, &mut nodes[0]);
    let mut residuals = vec![Tile::zero(simd); breeding.mutants * tiles];
    let mut errors = vec![0.0; breeding.mutants];
    let mut mutants = vec![founder.clone(); breeding.mutants];
    habitat.score(
        &mutants[..1],
        &nodes,
        &mut residuals[..tiles],
        &mut errors[..1],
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
            if crews > 1 {
                let size = breeding.mutants.div_ceil(crews);
                (
                    mutants.par_chunks(size),
                    residuals.par_chunks_mut(size * tiles),
                    errors.par_chunks_mut(size),
                )
                    .into_par_iter()
                    .for_each(|(mutants, residuals, errors)| {
                        habitat.score(mutants, &nodes, residuals, errors)
                    });
            } else {
                habitat.score(&mutants, &nodes, &mut residuals, &mut errors);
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
                habitat.grow(&mutants[index], &mut next_nodes[place]);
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
