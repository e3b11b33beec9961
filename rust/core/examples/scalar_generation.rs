//! The baseline of benchmarks/genetic.py: generations scored by plain scalar loops.
//!
//! Each line of the input is a point: four features, the target, the uncorrelated error, and its
//! entry in each mode of the inverse covariance. The output is the seconds of one generation.

use rand::RngExt;
use replicafit_core::random::stream;
use std::time::Instant;

const GENERATIONS: u32 = 100;

fn network(weights: &[f64], features: &[f64]) -> f64 {
    let sum = |weights: &[f64], inputs: &[f64]| {
        weights[inputs.len()] + inputs.iter().zip(weights).map(|(x, w)| x * w).sum::<f64>()
    };
    let sigmoid = |z: f64| 1.0 / (1.0 + (-z).exp());
    let first: [f64; 5] = std::array::from_fn(|j| sigmoid(sum(&weights[5 * j..], features)));
    let second: [f64; 3] = std::array::from_fn(|j| sigmoid(sum(&weights[25 + 6 * j..], &first)));
    sum(&weights[43..], &second)
}

fn chi2(weights: &[f64], points: &[Vec<f64>]) -> f64 {
    let (mut total, mut along) = (0.0, vec![0.0; points[0].len() - 6]);
    for point in points {
        let pull = (network(weights, &point[..4]) - point[4]) / point[5];
        total += pull * pull;
        along
            .iter_mut()
            .zip(&point[6..])
            .for_each(|(sum, mode)| *sum += mode * pull);
    }
    total - along.iter().map(|a| a * a).sum::<f64>()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut points = Vec::new();
    for line in std::io::stdin().lines() {
        points.push(
            line?
                .split_whitespace()
                .map(str::parse)
                .collect::<Result<Vec<f64>, _>>()?,
        );
    }
    let mut draws = stream(1, 1, "baseline", "");
    let mut parent: Vec<f64> = (0..47).map(|_| draws.random_range(-1.0..1.0)).collect();
    let start = Instant::now();
    for _ in 0..GENERATIONS {
        let mutants = (0..20).map(|_| {
            let mut mutant = parent.clone();
            mutant[draws.random_range(0..47)] += draws.random_range(-5e-3..5e-3);
            (chi2(&mutant, &points), mutant)
        });
        parent = mutants
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .ok_or("no mutants")?
            .1;
    }
    std::hint::black_box(parent);
    println!("{}", start.elapsed().as_secs_f64() / f64::from(GENERATIONS));
    Ok(())
}
