use super::objective::Objective;
use super::*;
use crate::data::Metric;
use crate::network::Activation::{self, *};
use crate::network::{Frontier, evaluate};
use crate::simd::{Real, instruction_sets};
use crate::toy;
use faer::linalg::solvers::DenseSolveCore;
use faer::{Col, Mat};
use ndarray::Array2;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulp::{Simd, WithSimd};

/// The kernels beside dense algebra on a finite-difference Jacobian.
#[derive(Clone, Copy)]
struct Kernels<'a> {
    terms: &'a [Term],
    seed: u64,
}

impl Kernels<'_> {
    fn check<S: Simd, T: Real>(self, simd: S, tolerance: f64) {
        let (terms, points) = (self.terms, self.terms[0].coefficients.len());
        let (errors, target) = (
            toy::errors(points, self.seed),
            toy::normals(self.seed + 1, points),
        );
        let (mut inverse, size) = (
            toy::inverse(&errors),
            count_parameters(terms, points).unwrap(),
        );
        let weights: Vec<f64> = toy::normals(self.seed + 2, size)
            .iter()
            .map(|w| 0.4 * w)
            .collect();
        let prediction = toy::predict(terms, &weights);
        // The first source, whose size only its prior gives.
        let along = Col::from_fn(points, |i| errors.shifts[(i, 0)]);
        let covariance = Covariance::new(&errors, &Control::default()).unwrap();
        let firm = (0..points).map(|i| (along[i] / covariance.scale()[i]).powi(2));
        let spare = 1.0 / (along.transpose() * &inverse * &along) - 1.0 / firm.sum::<f64>();
        let held = inverse.partial_piv_lu().inverse() - spare * &along * along.transpose();
        inverse = held.partial_piv_lu().inverse();
        let covariance = covariance
            .holding_size(&Vec::from_iter(along.iter().copied()), false)
            .unwrap();
        let mut jacobian = Mat::<f64>::zeros(size, points);
        for p in 0..size {
            let [up, down] = [1e-5, -1e-5].map(|step| {
                let mut moved = weights.clone();
                moved[p] += step;
                toy::predict(terms, &moved)
            });
            (0..points).for_each(|i| jacobian[(p, i)] = (up[i] - down[i]) / 2e-5);
        }
        let gradient = &jacobian * &inverse * Col::from_fn(points, |i| prediction[i] - target[i]);
        let curvature = &jacobian * &inverse * jacobian.transpose();

        let objective = Objective::<S, T>::new(
            simd,
            Metric::new(simd, &covariance, 0.0, 0.0, &Control::default()).unwrap(),
            terms,
        );
        let (mut scratch, mut at) = (objective.scratch(), objective.linearisation());
        let (mut residual, mut weighted) = (objective.zeros(), objective.zeros());
        let weights: Vec<T> = weights.iter().map(|&w| T::of(w)).collect();
        objective.residual(
            &weights,
            &objective.metric.arrange_scaled(|i| target[i]),
            &mut residual,
            &mut scratch,
        );
        let chi2 = objective.metric.solve(&residual, &mut weighted)
            + objective.metric.hold(&residual, &mut weighted);
        assert!((chi2 / toy::chi2(&inverse, &prediction, &target) - 1.0).abs() < tolerance);
        objective.linearise(&weights, &mut at);
        let (mut slopes, mut matrix) = (vec![0.0; size], Mat::<T>::zeros(size, size));
        objective.pull_back(&at, &weighted, &mut slopes, &mut scratch);
        objective.curvature(&at, matrix.as_mut(), &mut scratch);
        for p in 0..size {
            assert!((slopes[p] - gradient[p]).abs() < tolerance * gradient.norm_max());
            for q in 0..=p {
                let found: f64 = matrix[(p, q)].into();
                assert!((found - curvature[(p, q)]).abs() < tolerance * curvature.norm_max());
            }
        }
    }
}

impl WithSimd for Kernels<'_> {
    type Output = ();
    fn with_simd<S: Simd>(self, simd: S) {
        self.check::<S, f64>(simd, 1e-7);
        self.check::<S, f32>(simd, 2e-4);
    }
}

fn activations() -> impl Strategy<Value = (Activation, Activation)> {
    use proptest::sample::select;
    (
        select(&[Tanh, Sigmoid, Softplus, Sin, Gaussian][..]),
        select(&[Linear, Softplus, Exp, Sinh][..]),
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn chi2_gradient_and_curvature_match_finite_differences_on_every_path(
        points in 12..400_usize,
        hidden in prop::collection::vec(1..7_usize, 0..4),
        (activation, link) in activations(),
        seed in 0..1000_u64,
    ) {
        let terms = [toy::term(points, 3, &hidden, activation, link), toy::term(points, 1, &[2], Tanh, Linear)];
        for set in instruction_sets() {
            set.dispatch(Kernels { terms: &terms, seed });
        }
    }

    #[test]
    fn evaluation_matches_plain_formulas_on_every_path(
        points in 1..700_usize,
        hidden in prop::collection::vec(1..12_usize, 0..4),
        (activation, link) in activations(),
    ) {
        let term = toy::term(points, 2, &hidden, activation, link);
        let weights: Vec<f64> = toy::normals(5, term.network.parameters()).iter().map(|w| 0.4 * w).collect();
        let members = Array2::from_shape_vec((1, weights.len()), weights.clone()).unwrap();
        let (frontier, control) = (Frontier { planes: Array2::zeros((0, 4)) }, Control::default());
        for set in instruction_sets() {
            let mut values = Array2::zeros((1, points));
            let (features, factors) = (term.features.view(), &term.coefficients);
            evaluate(set, &term.network, &frontier, members.view(), features, factors, values.view_mut(), &control).unwrap();
            for (found, exact) in values.iter().zip(toy::predict(std::slice::from_ref(&term), &weights)) {
                prop_assert!((found - exact).abs() < 1e-13 * (1.0 + exact.abs()));
            }
        }
    }
}

#[test]
fn a_dense_block_of_several_chunks_keeps_its_curvature() {
    let terms = [toy::term(1100, 2, &[3], Tanh, Linear)];
    for set in instruction_sets() {
        set.dispatch(Kernels {
            terms: &terms,
            seed: 3,
        });
    }
}

fn linear_replica(set: Arch, limit: f64) -> Trained {
    let (points, control) = (600, Control::default());
    let sampler = Arc::new(toy::sampler(
        toy::normals(1, points),
        toy::errors(points, 2),
    ));
    let covariance = Covariance::new(sampler.errors(), &control).unwrap();
    let trainer = Trainer::new(
        set,
        sampler,
        &covariance,
        &[toy::term(points, 3, &[], Tanh, Linear)],
        None,
        &control,
    );
    let prior = &Prior {
        mean: vec![0.0; 4],
        width: vec![1.0; 4],
    };
    let task = Task {
        prior,
        number: 7,
        data_seed: Some(1),
        training_seed: 1,
        limit,
        attempts: 3,
    };
    trainer.unwrap().train(&task, &control).unwrap()
}

#[test]
fn every_path_finds_the_minimum_of_the_portable_one() {
    let portable = linear_replica(Arch::Scalar, f64::INFINITY);
    for set in instruction_sets() {
        let trained = linear_replica(set, f64::INFINITY);
        assert!(
            trained
                .weights
                .iter()
                .zip(&portable.weights)
                .all(|(a, b)| (a - b).abs() < 1e-4)
        );
    }
}

#[test]
fn a_replica_above_the_limit_is_retrained_and_keeps_its_best_attempt() {
    let (once, again) = (
        linear_replica(Arch::new(), f64::INFINITY),
        linear_replica(Arch::new(), 0.0),
    );
    assert_eq!((once.attempts, again.attempts), (1, 3));
    assert!(again.central_chi2 <= once.central_chi2);
    assert!(
        (again.chi2 / once.chi2 - 1.0).abs() < 1e-4,
        "the data are the same"
    );
}
