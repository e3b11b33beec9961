//! A score that is the squared length of the members' mean pull, so that a swap costs a few
//! additions of the pulls' scalar products.

use crate::blocked::{add_gram, mirror, product};
use crate::reduce::score::{ESTIMATORS, Pairs, Rows, Score};
use crate::{Control, Result};
use faer::Mat;
use rayon::prelude::*;

/// The pulls of this many points are held at a time.
const POINTS_PER_PASS: usize = 128;

/// The scalar products of the candidates' pulls on the covariance matrix, if the score has it.
pub fn covariance_gram(
    score: &Score,
    candidates: &Rows,
    size: usize,
    control: &Control,
) -> Result<Option<Mat<f32>>> {
    let Pairs::Covariance(weight) = score.pairs else {
        return Ok(None);
    };
    // A pull is c z z^T - C, with c the Bessel factor and C the prior's covariance.
    let (z, prior) = (candidates.matrix(), score.prior.matrix());
    let bessel = size as f64 / (size - 1) as f64;
    let mut covariance = product(prior.transpose(), prior, control)?;
    covariance *= faer::Scale(1.0 / (prior.nrows() - 1) as f32);
    let length = f64::from(covariance.norm_l2()).powi(2);
    let turned = product(covariance.as_ref(), z.transpose(), control)?;
    let along: Vec<f64> = (0..z.nrows())
        .map(|a| bessel * f64::from(z.row(a) * turned.col(a)))
        .collect();
    let mut gram = Mat::zeros(z.nrows(), z.nrows());
    add_gram(gram.as_mut(), z, control)?;
    for b in 0..z.nrows() {
        control.check()?;
        for (a, entry) in gram.col_as_slice_mut(b).iter_mut().enumerate().skip(b) {
            let square = (bessel * f64::from(*entry)).powi(2);
            *entry = (weight * (square - along[a] - along[b] + length)) as f32;
        }
    }
    mirror(gram.as_mut());
    Ok(Some(gram))
}

/// The scalar products of all the candidates' pulls.
pub fn full_gram(
    score: &Score,
    candidates: &Rows,
    covariance: Option<&Mat<f32>>,
    size: usize,
    control: &Control,
) -> Result<Mat<f32>> {
    let count = candidates.count();
    let mut gram = covariance.map_or_else(|| Mat::zeros(count, count), Mat::clone);
    let mut pulls = vec![[0.0; ESTIMATORS]; count * POINTS_PER_PASS];
    for first in (0..score.points.len()).step_by(POINTS_PER_PASS) {
        let points = POINTS_PER_PASS.min(score.points.len() - first);
        let roots: Vec<[f32; ESTIMATORS]> = (first..first + points)
            .map(|i| std::array::from_fn(|k| score.pointwise.weights.row(k)[i].sqrt()))
            .collect();
        let pulls = &mut pulls[..count * points];
        let rows = pulls.par_chunks_mut(points).enumerate();
        rows.for_each(|(candidate, row)| {
            for (i, (slot, root)) in row.iter_mut().zip(&roots).enumerate() {
                let z = candidates.row(candidate)[first + i];
                let pull = score.pointwise.pulls(z, first + i, size);
                *slot = std::array::from_fn(|k| pull[k] * root[k]);
            }
        });
        let rows =
            faer::MatRef::from_row_major_slice(pulls.as_flattened(), count, points * ESTIMATORS);
        add_gram(gram.as_mut(), rows, control)?;
    }
    if let Pairs::Trace(trace) = &score.pairs {
        let pulls = trace.pulls(candidates, size);
        add_gram(gram.as_mut(), pulls.as_ref(), control)?;
    }
    mirror(gram.as_mut());
    Ok(gram)
}

/// The value of such a score for a subset that changes.
pub struct Quadratic<'a> {
    gram: &'a Mat<f32>,
    /// For each candidate, its own scalar product plus twice those with all members.
    fields: Vec<f64>,
    scale: f64,
    pub value: f64,
}

impl<'a> Quadratic<'a> {
    pub fn new(gram: &'a Mat<f32>, members: &[usize]) -> Self {
        let own = |a: usize| f64::from(gram[(a, a)]);
        let mut fields: Vec<f64> = (0..gram.nrows()).map(own).collect();
        for &member in members {
            for (field, &entry) in fields.iter_mut().zip(gram.col_as_slice(member)) {
                *field += 2.0 * f64::from(entry);
            }
        }
        let scale = (members.len() as f64).powi(-2);
        let twice: f64 = members.iter().map(|&a| fields[a] - own(a)).sum();
        Self {
            gram,
            fields,
            scale,
            value: 0.5 * twice * scale,
        }
    }

    /// The change in value if `leaving` gives way, as a function of the candidate that enters.
    #[inline(always)]
    pub fn changes(&self, leaving: usize) -> impl Fn(usize) -> f64 {
        let column = self.gram.col_as_slice(leaving);
        let base = 2.0 * f64::from(column[leaving]) - self.fields[leaving];
        move |entering| {
            self.scale * (base + self.fields[entering] - 2.0 * f64::from(column[entering]))
        }
    }

    #[inline(always)]
    pub fn swap(&mut self, leaving: usize, entering: usize) {
        let change = self.changes(leaving)(entering);
        self.value += change;
        let [lost, gained] = [leaving, entering].map(|a| self.gram.col_as_slice(a));
        for (field, (&lost, &gained)) in self.fields.iter_mut().zip(lost.iter().zip(gained)) {
            *field += 2.0 * (f64::from(gained) - f64::from(lost));
        }
    }
}
