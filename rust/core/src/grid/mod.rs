//! Functions tabulated in (x, Q), as in LHAPDF 6: their files and their interpolation.

mod interpolate;
mod number;
mod read;
mod write;

pub use interpolate::{Interpolator, interpolate};
pub use read::{Member, Members, Table, read_member, read_members};
pub use write::format_blocks;

use crate::{Error, Result};

/// The knots of one member. A Q knot that comes twice ends one subgrid and starts the next.
///
/// The values that go with them lie in the order (function, Q, x).
#[derive(Clone, Debug, PartialEq)]
pub struct Knots {
    x: Vec<f64>,
    q: Vec<f64>,
}

impl Knots {
    pub fn new(x: Vec<f64>, q: Vec<f64>) -> Result<Self> {
        let refuse = |why: &str| Err(Error::Argument(why.to_owned()));
        // Interpolation divides by differences of logarithms, so those must differ.
        let rises = |pair: &[f64]| pair[0].ln() < pair[1].ln();
        if x.len() < 2 || q.len() < 2 {
            return refuse("a grid needs at least 2 knots in x and in Q");
        }
        if !(x[0] > 0.0 && x.windows(2).all(rises) && x[x.len() - 1].is_finite()) {
            return refuse("the x knots must be positive and rising");
        }
        let knots = Self { x, q };
        let q2 = knots.q2();
        let subgrids_rise = q2
            .chunk_by(|a, b| a != b)
            .all(|subgrid| subgrid.len() > 1 && subgrid.windows(2).all(rises));
        if !(subgrids_rise && knots.q.iter().all(|&q| q > 0.0 && (q * q).is_normal())) {
            return refuse("the Q knots must be positive and rising, with 2 or more in a subgrid");
        }
        Ok(knots)
    }

    pub fn x(&self) -> &[f64] {
        &self.x
    }

    pub fn q(&self) -> &[f64] {
        &self.q
    }

    fn q2(&self) -> Vec<f64> {
        self.q.iter().map(|q| q * q).collect()
    }

    /// How many values one function has.
    pub fn count(&self) -> usize {
        self.x.len() * self.q.len()
    }
}
