//! Elementary functions of vectors, to the precision of their lanes.

use super::{Real, Wide};
use pulp::Simd;
use std::f64::consts::{LN_2, LOG2_E, TAU};

/// Even and odd coefficients of the numerators of the [3/3] and [6/6] Padé forms of exp.
const EXP_SINGLE: (&[f64], &[f64]) = (&[1.0, 0.1], &[0.5, 1.0 / 120.0]);
const EXP_DOUBLE: (&[f64], &[f64]) = (
    &[1.0, 5.0 / 44.0, 1.0 / 792.0, 1.0 / 665_280.0],
    &[0.5, 1.0 / 66.0, 1.0 / 15_840.0],
);

/// Taylor coefficients, in the square of the argument, of cos (`first` 0) or sin(x)/x (`first` 1).
const fn circular_series(first: usize) -> [f64; 12] {
    let mut series = [1.0; 12];
    let mut k = 1;
    while k < series.len() {
        series[k] = -series[k - 1] / ((2 * k + first - 1) * (2 * k + first)) as f64;
        k += 1;
    }
    series
}

/// Taylor coefficients, in the square of the argument, of 2 atanh(x)/x.
const ATANH: [f64; 16] = {
    let mut series = [0.0; 16];
    let mut k = 0;
    while k < series.len() {
        series[k] = 2.0 / (2 * k + 1) as f64;
        k += 1;
    }
    series
};

impl<S: Simd, T: Real, const N: usize> Wide<S, T, N> {
    /// Adding this rounds to an integer, which then sits in the lowest bits with the exponent bias.
    const ROUNDER: f64 = if T::DOUBLE {
        (3u64 << 51) as f64 + 1023.0
    } else {
        (3u64 << 22) as f64 + 127.0
    };

    #[inline(always)]
    fn polynomial(self, coefficients: &[f64]) -> Self {
        let mut k = coefficients.len() - 1;
        let mut sum = self.constant(coefficients[k]);
        while k > 0 {
            k -= 1;
            sum = sum.mul_add(self, self.constant(coefficients[k]));
        }
        sum
    }

    /// A power of two and a small rest, such that exp(self) = power * exp(rest).
    #[inline(always)]
    fn split_octaves(self) -> (Self, Self) {
        let limit = if T::DOUBLE { 700.0 } else { 80.0 };
        let x = self.min(self.constant(limit)).max(self.constant(-limit));
        let mut power = x.mul_add(self.constant(LOG2_E), self.constant(Self::ROUNDER));
        let octaves = power - self.constant(Self::ROUNDER);
        for i in 0..N {
            power.registers[i] = T::low_bits_to_exponent::<S>(power.registers[i]);
        }
        (power, octaves.mul_add(self.constant(-LN_2), x))
    }

    /// exp as a numerator and a denominator, so that a function of it needs one division.
    #[inline(always)]
    fn exp_fraction(self) -> (Self, Self) {
        let (power, rest) = self.split_octaves();
        let (even, odd) = if T::DOUBLE { EXP_DOUBLE } else { EXP_SINGLE };
        let square = rest * rest;
        let (even, odd) = (square.polynomial(even), square.polynomial(odd));
        (power * rest.mul_add(odd, even), (-rest).mul_add(odd, even))
    }

    #[inline(always)]
    pub fn exp(self) -> Self {
        let (above, below) = self.exp_fraction();
        above / below
    }

    #[inline(always)]
    pub fn tanh(self) -> Self {
        let (above, below) = (self + self).exp_fraction();
        (above - below) / (above + below)
    }

    /// The genetic method spends most of its time here, so in single precision it makes do with
    /// the [2/2] Padé form, which is good to 2e-6.
    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        if !T::DOUBLE {
            let (power, rest) = self.split_octaves();
            let even = rest.mul_add(rest, self.constant(12.0));
            let above = power * rest.mul_add(self.constant(6.0), even);
            return above / (above + rest.mul_add(self.constant(-6.0), even));
        }
        let (above, below) = self.exp_fraction();
        above / (above + below)
    }

    /// ln(1 + exp(x)), with ln(1 + t) = 2 atanh(t / (2 + t)).
    #[inline(always)]
    pub fn softplus(self) -> Self {
        let (above, below) = self.min(-self).exp_fraction();
        let ratio = above / (below + below + above);
        let series = (ratio * ratio).polynomial(&ATANH[..if T::DOUBLE { 16 } else { 7 }]);
        ratio.mul_add(series, self.max(self.constant(0.0)))
    }

    /// From the half angle, whose range needs no bookkeeping of signs.
    #[inline(always)]
    pub fn sin_cos(self) -> (Self, Self) {
        let rounder = self.constant(Self::ROUNDER);
        let turns = self.mul_add(self.constant(1.0 / TAU), rounder) - rounder;
        let half = turns.mul_add(self.constant(-TAU), self) * self.constant(0.5);
        let (square, terms) = (half * half, if T::DOUBLE { 12 } else { 7 });
        let sin = half * square.polynomial(&const { circular_series(1) }[..terms]);
        let cos = square.polynomial(&const { circular_series(0) }[..terms]);
        let twice = sin + sin;
        (twice * cos, (-twice).mul_add(sin, self.constant(1.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::instruction_sets;

    struct Compare;

    fn compare<S: Simd, T: Real>(simd: S, tolerance: f64) {
        for step in -3000..3000 {
            let x = Wide::<S, T, 1>::splat(simd, T::of(f64::from(step) * 0.01003));
            let exact: f64 = x.lanes()[0].into();
            let (exp, softplus) = (exact.exp(), exact.exp().ln_1p());
            for (found, expected, scale) in [
                (x.exp(), exp, exp),
                (x.tanh(), exact.tanh(), 1.0),
                (x.sigmoid(), exp / (1.0 + exp), 1.0),
                (x.softplus(), softplus, softplus),
                (x.sin_cos().0, exact.sin(), 1.0),
                (x.sin_cos().1, exact.cos(), 1.0),
            ] {
                for &lane in found.lanes() {
                    let found: f64 = lane.into();
                    assert!(
                        (found - expected).abs() < tolerance * scale,
                        "{found} at {exact}"
                    );
                }
            }
        }
    }

    impl pulp::WithSimd for Compare {
        type Output = ();
        fn with_simd<S: Simd>(self, simd: S) {
            compare::<S, f32>(simd, 3e-6);
            compare::<S, f64>(simd, 6e-15);
        }
    }

    #[test]
    fn every_instruction_set_agrees_with_the_standard_library() {
        for set in instruction_sets() {
            set.dispatch(Compare);
        }
    }
}
