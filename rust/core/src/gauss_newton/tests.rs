use super::binning::Binning;
use super::mapped::Mapped;
use super::objective::LeastSquares;
use super::pointwise::{Pointwise, Sums};
use super::*;
use crate::data::{Covariance, Metric};
use crate::measurement::{Expression, Sparse};
use crate::network::Activation::{self, *};
use crate::network::{Term, evaluate};
use crate::simd::{Real, instruction_sets};
use crate::toy;
use faer::Col;
use faer::linalg::solvers::DenseSolveCore;
use ndarray::Array2;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulp::{Simd, WithSimd};

/// Rows of these many nodes, each from its own place on.
fn sums(counts: impl Iterator<Item = usize>, nodes: usize) -> Sparse {
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for (row, count) in counts.enumerate() {
        columns.extend((0..count.min(nodes)).map(|k| (row + k) % nodes));
        starts.push(columns.len());
    }
    let values = toy::normals(4, columns.len());
    Sparse::new(starts, columns, values).unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Measured {
    Points,
    Bins,
    /// Some rows of many nodes, through a formula, with a parameter in it and one in a prefactor.
    Anything,
}

/// The kernels beside dense algebra on a finite-difference Jacobian of plain formulas.
#[derive(Clone, Copy)]
struct Kernels<'a> {
    terms: &'a [Term],
    measured: Measured,
    seed: u64,
}

impl Kernels<'_> {
    fn points(self) -> usize {
        self.terms[0].coefficients.len()
    }

    fn parameters(self) -> usize {
        if self.measured == Measured::Anything {
            2
        } else {
            0
        }
    }

    fn matrix(self) -> Sparse {
        let count = |row: usize| match self.measured {
            Measured::Points => 1,
            Measured::Bins => 1 + row % 4,
            Measured::Anything => [1, 3, 40][row % 3],
        };
        sums((0..self.points()).map(count), self.points())
    }

    fn theory(self) -> Theory {
        let (points, count) = (self.points(), self.parameters());
        let parameter = |index| Expression::variables(vec![index; points]);
        let join = |a: Expression, sign: &str, b| a.binary(sign.parse().unwrap(), b).unwrap();
        let (mut functions, mut total) = (Vec::new(), Expression::constant(vec![0.0; points]));
        for (index, term) in self.terms.iter().enumerate() {
            let variables: Vec<usize> = (0..points).map(|i| count + index * points + i).collect();
            total = join(total, "+", Expression::variables(variables.clone()));
            let mut factors = Expression::constant(term.coefficients.clone());
            if count > 0 {
                let base = Expression::constant(vec![2.0; points]);
                factors = join(factors, "*", join(base, "^", parameter(0)));
            }
            let (network, inputs) = (term.network.clone(), term.features.clone());
            functions.push(Function {
                network,
                inputs,
                variables,
                factors,
            });
        }
        let mut map = total.linear(self.matrix()).unwrap();
        if count > 0 {
            map = join(map.call("asinh".parse().unwrap()), "*", parameter(1));
        }
        Theory::new(functions, count, map).unwrap()
    }

    fn predict(self, weights: &[f64]) -> Vec<f64> {
        let (nodes, matrix) = (toy::predict(self.terms, weights), self.matrix());
        let row = |row| {
            let sum: f64 = matrix
                .row(row)
                .map(|(node, weight)| weight * nodes[node])
                .sum();
            match weights[weights.len() - self.parameters()..] {
                [power, size] => size * (power.exp2() * sum).asinh(),
                _ => sum,
            }
        };
        (0..self.points()).map(row).collect()
    }

    fn check<S: Simd, T: Real>(self, simd: S, tolerance: f64) {
        let (theory, points, control) =
            (Arc::new(self.theory()), self.points(), Control::default());
        let (errors, target) = (
            toy::errors(points, self.seed),
            toy::normals(self.seed + 1, points),
        );
        let (mut inverse, size) = (toy::inverse(&errors), theory.weights());
        let weights: Vec<f64> = toy::normals(self.seed + 2, size)
            .iter()
            .map(|w| 0.4 * w)
            .collect();
        let prediction = self.predict(&weights);
        // The first source, whose size only its prior gives.
        let along = Col::from_fn(points, |i| errors.shifts.read(|shifts| shifts[(i, 0)]));
        let loose = along.transpose() * &inverse * &along;
        let held = inverse.partial_piv_lu().inverse() - (0.75 / loose) * &along * along.transpose();
        inverse = held.partial_piv_lu().inverse();
        let covariance = Covariance::new(&errors, &control).unwrap();
        let covariance = covariance
            .holding_size(
                &Vec::from_iter(along.iter().copied()),
                4.0 * loose,
                &control,
            )
            .unwrap();
        let mut jacobian = Mat::<f64>::zeros(size, points);
        for p in 0..size {
            let [up, down] = [1e-5, -1e-5].map(|step| {
                let mut moved = weights.clone();
                moved[p] += step;
                self.predict(&moved)
            });
            (0..points).for_each(|i| jacobian[(p, i)] = (up[i] - down[i]) / 2e-5);
        }
        let expected = Expected {
            chi2: toy::chi2(&inverse, &prediction, &target),
            gradient: &jacobian * &inverse * Col::from_fn(points, |i| prediction[i] - target[i]),
            curvature: &jacobian * &inverse * jacobian.transpose(),
            weights,
            target,
            tolerance,
        };
        let metric = || Metric::<S, T>::new(simd, &covariance, 0.0, 0.0, &control).unwrap();
        expected.compare(&Mapped::new(simd, metric().into(), theory.clone()));
        let sums = Sums::of(&theory);
        assert_eq!(sums.is_none(), self.measured == Measured::Anything);
        if let Some(sums) = sums {
            expected.compare(&Pointwise::new(simd, metric().into(), &theory, &sums));
            expected.compare(&Pointwise::binned(
                simd,
                metric(),
                &theory,
                &sums,
                &Binning::each_alone(points),
            ));
        }
    }
}

struct Expected {
    weights: Vec<f64>,
    target: Vec<f64>,
    chi2: f64,
    gradient: Col<f64>,
    curvature: Mat<f64>,
    tolerance: f64,
}

impl Expected {
    fn compare<S: Simd, T: Real>(&self, objective: &impl LeastSquares<S, T>) {
        let (metric, size, tolerance) = (objective.metric(), self.weights.len(), self.tolerance);
        let (mut state, mut residual, mut weighted) =
            (objective.state(&[]), metric.zeros(), metric.zeros());
        let target = metric.arrange_scaled(|i| self.target[i]);
        objective.residual(&self.weights, &target, &mut residual, &mut state);
        let chi2 = metric.solve(&residual, &mut weighted) + metric.hold(&residual, &mut weighted);
        assert!((chi2 / self.chi2 - 1.0).abs() < tolerance);
        objective.linearise(&self.weights, &mut state);
        let (mut slopes, mut matrix) = (vec![0.0; size], Mat::<T>::zeros(size, size));
        objective.pull_back(&mut state, &weighted, &mut slopes);
        let mut projections = Mat::zeros(size, metric.strong_modes());
        metric.curvature(
            matrix.as_mut(),
            &mut projections,
            &mut Vec::new(),
            |tiles, rows| {
                objective.jacobian(&state, tiles, rows);
            },
        );
        for p in 0..size {
            assert!((slopes[p] - self.gradient[p]).abs() < tolerance * self.gradient.norm_max());
            for q in 0..=p {
                let miss = Into::<f64>::into(matrix[(p, q)]) - self.curvature[(p, q)];
                assert!(miss.abs() < tolerance * self.curvature.norm_max());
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
        measured in proptest::sample::select(&[Measured::Points, Measured::Bins, Measured::Anything][..]),
        seed in 0..1000_u64,
    ) {
        let terms = [toy::term(points, 3, &hidden, activation, link), toy::term(points, 1, &[2], Tanh, Linear)];
        for set in instruction_sets() {
            set.dispatch(Kernels { terms: &terms, measured, seed });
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
        for set in instruction_sets() {
            let mut values = Array2::zeros((1, points));
            evaluate(set, &term.network, &[], members.view(), term.features.view(), values.view_mut(), &Control::default()).unwrap();
            values *= &ndarray::aview1(&term.coefficients);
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
            measured: Measured::Points,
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
    let terms = [toy::term(points, 3, &[], Tanh, Linear)];
    let kernels = Kernels {
        terms: &terms,
        measured: Measured::Points,
        seed: 0,
    };
    let problem = Problem {
        theory: Arc::new(kernels.theory()),
        covariance: Arc::new(Covariance::new(sampler.errors(), &control).unwrap()),
        constraints: None,
    };
    let trainer = Trainer::new(
        set,
        sampler,
        &problem,
        Purpose::Search,
        false,
        None,
        &control,
    );
    let prior = &Prior {
        mean: vec![0.0; 4],
        width: vec![1.0; 4],
        flat: vec![false; 4],
    };
    let task = Task {
        prior,
        start: None,
        offsets: &[],
        number: 7,
        data_seed: Some(1),
        training_seed: Some(1),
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
