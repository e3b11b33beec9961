//! A small problem with every kind of block, and plain formulas to hold the kernels against.

use crate::data::{DenseBlock, Sampler, Uncertainties};
use crate::network::{Activation, Network, Term};
use crate::random::{normal, stream};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Col, Mat, Side};
use ndarray::Array2;

pub fn normals(seed: u64, count: usize) -> Vec<f64> {
    let mut draws = stream(seed, 0, "toy", "");
    (0..count).map(|_| normal(&mut draws)).collect()
}

/// Of each four points, one has three sources, one has another, one is dense and one is alone.
pub fn errors(points: usize, seed: u64) -> Uncertainties {
    let draws = normals(seed, 5 * points);
    let shifts = Array2::from_shape_fn((points, 4), |(i, k)| {
        if i % 4 == k / 3 {
            0.2 * draws[4 * i + k]
        } else {
            0.0
        }
    });
    let dense: Vec<usize> = (2..points).step_by(4).collect();
    let matrix = Array2::from_shape_fn((dense.len(), dense.len()), |(i, j)| {
        0.02 * 0.7_f64.powi(i.abs_diff(j) as i32)
    });
    let uncorrelated = draws[4 * points..]
        .iter()
        .map(|r| 0.1 + 0.05 * r.abs())
        .collect();
    Uncertainties::new(
        uncorrelated,
        shifts,
        vec![DenseBlock {
            points: dense,
            matrix,
        }],
    )
    .unwrap()
}

pub fn inverse(errors: &Uncertainties) -> Mat<f64> {
    let mut matrix = errors.shifts.read(|shifts| shifts.dot(&shifts.t()));
    for (i, error) in errors.uncorrelated.iter().enumerate() {
        matrix[(i, i)] += error * error;
    }
    for block in &errors.dense {
        for ((i, j), entry) in block.matrix.indexed_iter() {
            matrix[(block.points[i], block.points[j])] += entry;
        }
    }
    Mat::from_fn(errors.points(), errors.points(), |i, j| matrix[(i, j)])
        .llt(Side::Lower)
        .unwrap()
        .inverse()
}

pub fn chi2(inverse: &Mat<f64>, prediction: &[f64], target: &[f64]) -> f64 {
    let residual = Col::from_fn(target.len(), |i| prediction[i] - target[i]);
    residual.transpose() * inverse * &residual
}

pub fn sampler(values: Vec<f64>, errors: Uncertainties) -> Sampler {
    let (points, names) = (
        values.len(),
        ["a", "b", "c", "d"].map(String::from).to_vec(),
    );
    Sampler::new(
        values,
        errors,
        Array2::zeros((points, 0)),
        names,
        vec![0; points],
        vec!["all".into()],
        &crate::Control::default(),
    )
    .unwrap()
}

pub fn term(
    points: usize,
    features: usize,
    hidden: &[usize],
    activation: Activation,
    link: Activation,
) -> Term {
    Term {
        network: Network::new(features, hidden, activation, link).unwrap(),
        features: Array2::from_shape_vec(
            (points, features),
            normals(hidden.len() as u64, points * features),
        )
        .unwrap(),
        coefficients: normals(9, points).iter().map(|r| 1.0 + 0.2 * r).collect(),
    }
}

fn activate(activation: Activation, z: f64) -> f64 {
    match activation {
        Activation::Linear => z,
        Activation::Tanh => z.tanh(),
        Activation::Sigmoid => 1.0 / (1.0 + (-z).exp()),
        Activation::Softplus => z.exp().ln_1p(),
        Activation::Sin => z.sin(),
        Activation::Gaussian => (-z * z).exp(),
        Activation::Exp => z.exp(),
        Activation::Sinh => z.sinh(),
    }
}

pub fn predict(terms: &[Term], weights: &[f64]) -> Vec<f64> {
    let at = |point: usize| {
        let (mut weights, mut total) = (weights.iter(), 0.0);
        for Term {
            network,
            features,
            coefficients,
        } in terms
        {
            let mut nodes = features.row(point).to_vec();
            for (depth, layer) in network.layers.iter().enumerate() {
                let activation = if depth + 1 == network.layers.len() {
                    network.link
                } else {
                    network.activation
                };
                let mut unit = || {
                    nodes
                        .iter()
                        .chain(&[1.0])
                        .map(|node| node * weights.next().unwrap())
                        .sum()
                };
                nodes = (0..layer.units)
                    .map(|_| activate(activation, unit()))
                    .collect();
            }
            total += coefficients[point] * nodes[0];
        }
        total
    };
    (0..terms[0].coefficients.len()).map(at).collect()
}
