use super::deck::Shares;
use super::population::Habitat;
use super::*;
use crate::network::Activation::{Linear, Sigmoid, Softplus, Tanh};
use crate::simd::instruction_sets;
use crate::toy;
use std::sync::Mutex;

const BREEDING: Breeding = Breeding {
    mutants: 20,
    survivors: 2,
    rate: 5e-3,
    nested: (0.2, 0.04),
    probabilistic: true,
};
const DRAWS: usize = 200_000;

fn assert_frequencies(counts: &[usize], probabilities: &[f64]) {
    for (&count, p) in counts.iter().zip(probabilities) {
        let sigma = (p * (1.0 - p) / DRAWS as f64).sqrt();
        assert!(
            (count as f64 / DRAWS as f64 - p).abs() <= 4.0 * sigma,
            "{counts:?}"
        );
    }
}

#[test]
fn mutations_are_nested_with_the_stated_probabilities() {
    let (mut draws, mut changed, mut counts) = (stream(1, 1, "test", ""), Vec::new(), [0; 4]);
    for _ in 0..DRAWS {
        let mut weights = [0.0; 47];
        BREEDING.mutate(&mut weights, &mut changed, &mut draws);
        counts[changed.len()] += 1;
        for (index, weight) in weights.iter().enumerate() {
            assert!(weight.abs() <= 5e-3 * changed.iter().filter(|&&c| c == index).count() as f32);
        }
    }
    assert_frequencies(&counts, &[0.0, 0.8, 0.16, 0.04]);
}

#[test]
fn the_best_mutant_survives_and_the_others_follow_equation_16() {
    let (errors, mut draws, mut counts) = (
        [4.0, 2.0, 2.2, 8.0, f64::INFINITY],
        stream(1, 1, "test", ""),
        [0; 5],
    );
    for _ in 0..DRAWS {
        let chosen = BREEDING.select(&errors, &mut draws);
        assert_eq!((chosen.len(), chosen[0]), (2, 1));
        counts[chosen[1]] += 1;
    }
    let odds = [
        (-1.0_f64).exp(),
        0.0,
        (-0.1_f64).exp(),
        (-3.0_f64).exp(),
        0.0,
    ];
    assert_frequencies(&counts, &odds.map(|share| share / odds.iter().sum::<f64>()));
    assert_eq!(
        Breeding {
            probabilistic: false,
            ..BREEDING
        }
        .select(&errors, &mut draws),
        [1, 2]
    );
}

#[test]
fn a_poorly_fitted_experiment_is_shown_more_often_down_to_a_floor() {
    let mut shares = Shares(vec![1.0; 3]);
    shares.update(&[2.0, 1.0, 0.01]);
    assert_eq!(shares.0, [1.0, 0.5, 0.25]);
    let experiment: Vec<usize> = (0..2100).map(|point| point / 700).collect();
    let deck = shares.deal(&experiment, 2100, &mut stream(1, 1, "test", ""));
    for (index, expected) in [2400, 1200, 600].into_iter().enumerate() {
        assert!(
            deck.iter()
                .filter(|&&point| experiment[point] == index)
                .count()
                .abs_diff(expected)
                <= 1
        );
    }
}

struct Toy {
    sampler: Sampler,
    covariance: Covariance,
    terms: Vec<Term>,
    origin: Vec<f64>,
}

impl Toy {
    fn new(terms: Vec<Term>) -> Self {
        let points = terms[0].coefficients.len();
        let sampler = toy::sampler(toy::normals(1, points), toy::errors(points, 2));
        let covariance = Covariance::new(sampler.errors(), &Control::default()).unwrap();
        let origin = vec![0.0; count_parameters(&terms, points).unwrap()];
        Self {
            sampler,
            covariance,
            terms,
            origin,
        }
    }

    fn problem<'a>(&'a self, experiments: &'a [&'a Covariance]) -> Problem<'a> {
        let Self {
            sampler,
            covariance,
            terms,
            origin,
        } = self;
        Problem {
            sampler,
            terms,
            covariance,
            experiments,
            unit: 1.0,
            origin,
        }
    }

    fn train(&self, set: Arch, schedule: &Schedule, numbers: &[u64]) -> Vec<Trained> {
        let (done, experiments) = (Mutex::new(Vec::new()), [&self.covariance]);
        let (problem, control) = (self.problem(&experiments), &Control::default());
        let finish = &|trained| done.lock().unwrap().push(trained);
        Job {
            problem,
            schedule,
            numbers,
            seeds: (None, 1),
            finish,
            control,
        }
        .run(set)
        .unwrap();
        let mut done = done.into_inner().unwrap();
        done.sort_by_key(|trained| trained.number);
        done
    }

    fn chi2(&self, weights: &[f32], values: &[f64], factors: &[f64]) -> f64 {
        let weights: Vec<f64> = weights.iter().map(|&w| w.into()).collect();
        let scaled = |values: &[f64]| {
            values
                .iter()
                .zip(factors)
                .map(|(v, f)| v / f)
                .collect::<Vec<_>>()
        };
        let prediction = toy::predict(&self.terms, &weights);
        toy::chi2(
            &toy::inverse(self.sampler.errors()),
            &scaled(&prediction),
            &scaled(values),
        )
    }
}

impl WithSimd for &Toy {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        let (metric, values) = (
            Metric::new(simd, &self.covariance, 0.0, 0.0, &Control::default()).unwrap(),
            self.sampler.values(),
        );
        let factors: Vec<f64> = toy::normals(4, values.len())
            .iter()
            .map(|r| 1.0 + 0.05 * r)
            .collect();
        let habitat = Habitat::new(simd, &self.problem(&[]), &metric, values, &factors);
        let mut genome = habitat.founder(
            toy::normals(3, self.origin.len())
                .iter()
                .map(|&w| w as f32)
                .collect(),
        );
        let (mut scratch, blank) = (habitat.scratch(1), [habitat.blank.clone()]);
        let (mut nodes, mut changed, mut draws) =
            (blank.clone(), Vec::new(), stream(1, 1, "test", ""));
        for generation in 0..200 {
            habitat.grow(&genome, &mut nodes[0], &mut scratch.own);
            Breeding {
                rate: 0.3,
                nested: (0.6, 0.3),
                ..BREEDING
            }
            .mutate(&mut genome.weights, &mut changed, &mut draws);
            habitat.mark_stale(&mut genome, &changed);
            let (mut shortcut, mut afresh) = ([0.0], [0.0]);
            habitat.score(
                std::slice::from_ref(&genome),
                &nodes,
                &mut scratch,
                &mut shortcut,
            );
            habitat.score(
                &[habitat.founder(genome.weights.clone())],
                &blank,
                &mut scratch,
                &mut afresh,
            );
            assert_eq!(shortcut, afresh);
            if generation % 50 == 0 {
                assert!(
                    (shortcut[0] / self.chi2(&genome.weights, values, &factors) - 1.0).abs() < 1e-4
                );
            }
        }
    }
}

#[test]
fn scoring_a_mutant_from_its_parent_equals_scoring_it_afresh() {
    let toy = Toy::new(vec![
        toy::term(301, 4, &[5, 3], Sigmoid, Linear),
        toy::term(301, 2, &[2], Tanh, Softplus),
    ]);
    for set in instruction_sets() {
        set.dispatch(&toy);
    }
}

fn schedule(points: usize, cycles: u64, generations: &[u64]) -> Schedule {
    Schedule {
        epochs: vec![Epoch {
            rates: vec![0.01; points],
            marks: vec![cycles],
        }],
        momentum: 0.9,
        weight_interval: 1000,
        dynamic_weights: true,
        generation_marks: generations.to_vec(),
        breeding: BREEDING,
        rescale: true,
    }
}

#[test]
fn back_propagation_follows_the_gradient_with_momentum_on_every_path() {
    for hidden in [&[5, 3][..], &[2, 4, 2]] {
        let toy = Toy::new(vec![toy::term(12, 4, hidden, Sigmoid, Linear)]);
        let mut learner = Learner::new(&toy.problem(&[]), 1, (None, 1));
        let mut weights: Vec<f64> = learner.trained.weights.iter().map(|&w| w.into()).collect();
        let mut changes = vec![0.0; weights.len()];
        let deck = Shares(vec![1.0]).deal(&[0; 12], 12, &mut learner.stream);
        for &point in deck.iter().cycle().take(60) {
            let loss = |weights: &[f64]| {
                (toy::predict(&toy.terms, weights)[point] - learner.values[point]).powi(2) / 2.0
            };
            for p in 0..weights.len() {
                let mut moved = weights.clone();
                moved[p] += 1e-7;
                changes[p] = 0.9 * changes[p] - 0.01 * (loss(&moved) - loss(&weights)) / 1e-7;
            }
            weights
                .iter_mut()
                .zip(&changes)
                .for_each(|(weight, change)| *weight += change);
        }
        for set in instruction_sets() {
            let trained = toy.train(set, &schedule(12, 60, &[]), &[1]);
            assert!(
                trained[0]
                    .weights
                    .iter()
                    .zip(&weights)
                    .all(|(&a, b)| (f64::from(a) - b).abs() < 1e-4)
            );
        }
    }
}

#[test]
fn a_replica_does_not_depend_on_its_lane_and_reports_its_true_chi2() {
    let (toy, schedule) = (
        Toy::new(vec![toy::term(90, 4, &[5, 3], Sigmoid, Linear)]),
        schedule(90, 2500, &[5, 30]),
    );
    for set in instruction_sets() {
        let together = toy.train(set, &schedule, &(1..=140).collect::<Vec<_>>());
        for number in [1, 37, 140] {
            let alone = toy.train(set, &schedule, &[number]).remove(0);
            assert_eq!(alone, together[number as usize - 1]);
            assert!(
                (alone.chi2 / toy.chi2(&alone.weights, toy.sampler.values(), &[1.0; 90]) - 1.0)
                    .abs()
                    < 1e-4
            );
        }
    }
}
