//! On-line back-propagation with momentum.
//!
//! It is serial within a replica, so each vector lane trains a replica of its own. No lane reads
//! another, and so no replica depends on its neighbours.

use super::deck::{COPIES, Shares, experiment_errors};
use super::{Learner, Problem, Schedule};
use crate::network::{Activation, Layer, Shape};
use crate::simd::Wide;
use crate::{Control, Result, vectorized};
use pulp::Simd;

/// Cycles between looks at the cancel flag, times the number of weights.
const WORK_PER_CHECK: u64 = 4_000_000;

/// The paper's network. With its shape known at compile time, all the loops over it unroll.
const PAPER: Shape = Shape {
    layers: &[
        Layer {
            fan_in: 4,
            units: 5,
            input: 0,
            parameter: 0,
        },
        Layer {
            fan_in: 5,
            units: 3,
            input: 4,
            parameter: 25,
        },
        Layer {
            fan_in: 3,
            units: 1,
            input: 9,
            parameter: 43,
        },
    ],
    activation: Activation::Sigmoid,
    link: Activation::Linear,
};

type Lanes<S, const N: usize> = Wide<S, f32, N>;

/// A weight and its last change.
struct State<'a, S: Simd, const N: usize> {
    weights: &'a mut [Lanes<S, N>],
    changes: &'a mut [Lanes<S, N>],
}

/// Shows each card once. A card is each term's features and coefficient, then the target, then
/// the learning rate.
#[inline(always)]
fn learn<S: Simd, const N: usize>(
    shapes: &[Shape],
    cards: &[Lanes<S, N>],
    momentum: Lanes<S, N>,
    state: State<S, N>,
    values: &mut [Lanes<S, N>],
    deltas: &mut [Lanes<S, N>],
) {
    let mut width = 2;
    for shape in shapes {
        width += shape.features() + 1;
    }
    for card in cards.chunks_exact(width) {
        let (mut field, mut node, mut weight) = (0, 0, 0);
        let mut shortfall = card[width - 2];
        for shape in shapes {
            let (values, deltas) = (&mut values[node..], &mut deltas[node..]);
            values[..shape.features()].copy_from_slice(&card[field..][..shape.features()]);
            let coefficient = card[field + shape.features()];
            let (output, slope) =
                shape
                    .link
                    .apply(shape.forward(&state.weights[weight..], values, Some(deltas)));
            shortfall = (-coefficient).mul_add(output, shortfall);
            deltas[shape.nodes() - 1] = slope * coefficient * card[width - 1];
            (field, node, weight) = (
                field + shape.features() + 1,
                node + shape.nodes(),
                weight + shape.parameters(),
            );
        }
        (node, weight) = (0, 0);
        for shape in shapes {
            let (values, deltas) = (&values[node..], &mut deltas[node..node + shape.nodes()]);
            deltas[shape.nodes() - 1] = deltas[shape.nodes() - 1] * shortfall;
            shape.backward(&state.weights[weight..], deltas);
            for layer in shape.layers {
                for unit in 0..layer.units {
                    let (delta, first) = (
                        deltas[layer.output() + unit],
                        weight + layer.span(unit).start,
                    );
                    for k in 0..layer.fan_in + 1 {
                        let push = if k < layer.fan_in {
                            delta * values[layer.input + k]
                        } else {
                            delta
                        };
                        let change = momentum.mul_add(state.changes[first + k], push);
                        state.changes[first + k] = change;
                        state.weights[first + k] = state.weights[first + k] + change;
                    }
                }
            }
            (node, weight) = (node + shape.nodes(), weight + shape.parameters());
        }
    }
}

fn show<S: Simd, const N: usize>(
    simd: S,
    shapes: &[Shape],
    cards: &[Lanes<S, N>],
    momentum: f64,
    state: State<S, N>,
) {
    let (zero, momentum) = (Lanes::zero(simd), Lanes::splat(simd, momentum as f32));
    if shapes == [PAPER] {
        vectorized!(simd, {
            let state = State {
                weights: &mut state.weights[..47],
                changes: &mut state.changes[..47],
            };
            learn(
                &[PAPER],
                cards,
                momentum,
                state,
                &mut [zero; 13],
                &mut [zero; 13],
            );
        })
    } else {
        let mut values = vec![zero; shapes.iter().map(Shape::nodes).sum()];
        let mut deltas = values.clone();
        vectorized!(simd, {
            learn(shapes, cards, momentum, state, &mut values, &mut deltas)
        })
    }
}

/// Writes one replica's deck into its lane of the cards.
fn lay_out<S: Simd, const N: usize>(
    problem: &Problem,
    rates: &[f64],
    values: &[f64],
    deck: &[usize],
    lane: usize,
    cards: &mut [Lanes<S, N>],
) {
    for (card, &point) in cards.chunks_mut(cards.len() / deck.len()).zip(deck) {
        let mut fields = card.iter_mut();
        let mut put = |value: f64| {
            fields
                .next()
                .map(|field| field.lanes_mut()[lane] = value as f32)
        };
        for term in problem.terms {
            for &feature in term.features.row(point) {
                put(feature);
            }
            put(term.coefficients[point] / problem.unit);
        }
        put(values[point] / problem.unit);
        put(rates[point]);
    }
}

/// Runs the epochs for at most one learner in each lane.
pub(super) fn train<S: Simd, const N: usize>(
    simd: S,
    problem: &Problem,
    schedule: &Schedule,
    learners: &mut [Learner],
    control: &Control,
) -> Result<()> {
    let shapes: Vec<Shape> = problem
        .terms
        .iter()
        .map(|term| term.network.shape())
        .collect();
    let (points, size) = (problem.covariance.scale().len(), problem.origin.len());
    let width = 2 + shapes
        .iter()
        .map(|shape| shape.features() + 1)
        .sum::<usize>();
    let deck_size = (COPIES * points) as u64;
    let lanes = |p: usize| {
        Lanes::<S, N>::gather(
            simd,
            learners.iter().map(|l| f64::from(l.trained.weights[p])),
        )
    };
    let mut weights: Vec<_> = (0..size).map(lanes).collect();
    let mut cards = vec![
        Lanes::zero(simd);
        if schedule.epochs.is_empty() {
            0
        } else {
            COPIES * points * width
        }
    ];
    let mut shares = vec![Shares(vec![1.0; problem.experiments.len()]); learners.len()];
    for epoch in &schedule.epochs {
        let mut changes = vec![Lanes::zero(simd); size];
        let mut cycle = 0;
        for &mark in &epoch.marks {
            while cycle < mark {
                let since_deal = cycle % schedule.weight_interval;
                if since_deal == 0 {
                    for (lane, (learner, shares)) in
                        learners.iter_mut().zip(&mut shares).enumerate()
                    {
                        control.check()?;
                        if cycle > 0 && schedule.dynamic_weights && problem.experiments.len() > 1 {
                            shares.update(&experiment_errors(problem, learner, control)?);
                        }
                        let deck =
                            shares.deal(problem.sampler.experiment(), points, &mut learner.stream);
                        lay_out(
                            problem,
                            &epoch.rates,
                            &learner.values,
                            &deck,
                            lane,
                            &mut cards,
                        );
                    }
                }
                let end = mark.min(cycle - since_deal + schedule.weight_interval);
                while cycle < end {
                    control.check()?;
                    let first = cycle % schedule.weight_interval % deck_size;
                    let count = (end - cycle)
                        .min(deck_size - first)
                        .min(WORK_PER_CHECK / size as u64);
                    let cards = &cards[first as usize * width..][..count as usize * width];
                    show(
                        simd,
                        &shapes,
                        cards,
                        schedule.momentum,
                        State {
                            weights: &mut weights,
                            changes: &mut changes,
                        },
                    );
                    cycle += count;
                }
                for (lane, learner) in learners.iter_mut().enumerate() {
                    learner.trained.weights =
                        weights.iter().map(|weight| weight.lanes()[lane]).collect();
                }
            }
            for learner in learners.iter_mut() {
                learner.trained.history.extend(&learner.trained.weights);
            }
        }
    }
    Ok(())
}
