//! The sources' shifts. They can be most of a fit's memory, so everything shares one copy.

use crate::Result;
use crate::error::require;
use ndarray::{Array2, ArrayView2};
use std::sync::Arc;

/// Whoever holds the numbers, and does not change them.
pub trait Lender: Send + Sync {
    /// Calls `reader` once.
    fn lend(&self, reader: &mut (dyn FnMut(ArrayView2<f64>) + Send));
}

impl Lender for Array2<f64> {
    fn lend(&self, reader: &mut (dyn FnMut(ArrayView2<f64>) + Send)) {
        reader(self.view());
    }
}

/// (points, correlated sources), in row-major order.
#[derive(Clone)]
pub struct Shifts {
    pub points: usize,
    pub sources: usize,
    lender: Arc<dyn Lender>,
}

impl Shifts {
    pub fn new(lender: impl Lender + 'static) -> Result<Self> {
        let (mut dim, mut ordered) = ((0, 0), false);
        lender.lend(&mut |view| (dim, ordered) = (view.dim(), view.is_standard_layout()));
        require(ordered, "the shifts are not in row-major order")?;
        Ok(Self {
            points: dim.0,
            sources: dim.1,
            lender: Arc::new(lender),
        })
    }

    pub fn read<T: Send>(&self, reader: impl FnOnce(ArrayView2<f64>) -> T + Send) -> T {
        let (mut reader, mut result) = (Some(reader), None);
        (self.lender).lend(&mut |view| result = reader.take().map(|reader| reader(view)));
        result.expect("a lender calls its reader once")
    }
}

/// One point's shifts.
pub(super) fn row<'a>(shifts: ArrayView2<'a, f64>, point: usize) -> &'a [f64] {
    let sources = shifts.ncols();
    &shifts.to_slice().unwrap_or_default()[point * sources..][..sources]
}
