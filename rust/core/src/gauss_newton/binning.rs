//! Neighbouring points averaged into a few bins: a small stand-in for the data, on which most
//! of the minimisation is done.

use crate::Result;
use crate::data::{DenseBlock, Uncertainties};
use ndarray::{Array2, ArrayView2};
use std::collections::BinaryHeap;

pub struct Binning {
    bins: usize,
    /// The bin of each point, and its weight in that bin's average.
    places: Vec<(usize, f64)>,
}

struct Cell {
    points: Vec<usize>,
    /// The coordinate along which the cell is widest, and its mean there.
    cut: (usize, f64),
}

impl Cell {
    /// The cell, and how much it needs cutting.
    fn new(points: Vec<usize>, coordinates: ArrayView2<f64>, weights: &[f64]) -> (Self, f64) {
        let total: f64 = points.iter().map(|&i| weights[i]).sum();
        let (mut cut, mut widest, mut spread) = ((0, 0.0), 0.0, 0.0);
        for (axis, column) in coordinates.columns().into_iter().enumerate() {
            let mean = points.iter().map(|&i| weights[i] * column[i]).sum::<f64>() / total;
            let width: f64 = points
                .iter()
                .map(|&i| weights[i] * (column[i] - mean).powi(2))
                .sum();
            spread += width;
            if width > widest {
                (cut, widest) = ((axis, mean), width);
            }
        }
        // The chi2 of a bin's bias goes as its weight times the fourth power of its size.
        (Self { points, cut }, spread * spread / total)
    }
}

/// Cuts groups of points into about `count` cells of neighbours. Heavy points get small cells.
pub fn cells(
    groups: Vec<Vec<usize>>,
    coordinates: ArrayView2<f64>,
    weights: &[f64],
    count: usize,
) -> Vec<Vec<usize>> {
    let (mut cells, mut queue) = (Vec::<Cell>::new(), BinaryHeap::new());
    let (mut pending, mut live) = (groups, 0);
    loop {
        for points in pending.drain(..) {
            let (cell, need) = Cell::new(points, coordinates, weights);
            // Positive floats sort as their bits do.
            queue.push((need.to_bits(), cells.len()));
            cells.push(cell);
            live += 1;
        }
        let Some((_, index)) = queue.pop().filter(|_| live < count) else {
            break;
        };
        let Cell {
            points,
            cut: (axis, mean),
        } = &mut cells[index];
        let (low, high): (Vec<_>, Vec<_>) = points
            .iter()
            .partition(|&&i| coordinates[(i, *axis)] < *mean);
        if !low.is_empty() && !high.is_empty() {
            points.clear();
            live -= 1;
            pending = vec![low, high];
        }
    }
    let filled = cells.into_iter().map(|cell| cell.points);
    filled.filter(|points| !points.is_empty()).collect()
}

impl Binning {
    /// About `bins` bins, none of which mixes independent groups of points. `sizes` are the
    /// values' magnitudes, by which precise points get small bins.
    pub fn new(
        errors: &Uncertainties,
        coordinates: ArrayView2<f64>,
        sizes: &[f64],
        bins: usize,
    ) -> Self {
        let own = errors.own_errors();
        let precision: Vec<f64> = own
            .iter()
            .zip(sizes)
            .map(|(e, size)| 1.0 + (size / e).powi(2))
            .collect();
        let cells = cells(errors.groups(), coordinates, &precision, bins);
        let mut places = vec![(0, 0.0); errors.points()];
        for (bin, cell) in cells.iter().enumerate() {
            let total: f64 = cell.iter().map(|&i| own[i].powi(-2)).sum();
            for &i in cell {
                places[i] = (bin, own[i].powi(-2) / total);
            }
        }
        Self {
            bins: cells.len(),
            places,
        }
    }

    #[cfg(test)]
    pub fn each_alone(bins: usize) -> Self {
        let places = (0..bins).map(|bin| (bin, 1.0)).collect();
        Self { bins, places }
    }

    pub fn bins(&self) -> usize {
        self.bins
    }

    pub fn average(&self, values: &[f64]) -> Vec<f64> {
        let mut averages = vec![0.0; self.bins];
        for (&(bin, weight), value) in self.places.iter().zip(values) {
            averages[bin] += weight * value;
        }
        averages
    }

    fn average_rows(&self, rows: ArrayView2<f64>) -> Array2<f64> {
        let mut averages = Array2::zeros((self.bins, rows.ncols()));
        for (&(bin, weight), row) in self.places.iter().zip(rows.rows()) {
            averages.row_mut(bin).scaled_add(weight, &row);
        }
        averages
    }

    pub fn places(&self) -> &[(usize, f64)] {
        &self.places
    }

    /// The exact errors of the averages.
    pub fn errors(&self, errors: &Uncertainties) -> Result<Uncertainties> {
        let mut uncorrelated = vec![0.0_f64; self.bins];
        for (&(bin, weight), error) in self.places.iter().zip(&errors.uncorrelated) {
            uncorrelated[bin] = uncorrelated[bin].hypot(weight * error);
        }
        let average_block = |block: &DenseBlock| {
            let mut points: Vec<usize> = block.points.iter().map(|&i| self.places[i].0).collect();
            points.sort_unstable();
            points.dedup();
            let place = |&i: &usize| {
                (
                    points.partition_point(|&bin| bin < self.places[i].0),
                    self.places[i].1,
                )
            };
            let places: Vec<(usize, f64)> = block.points.iter().map(place).collect();
            let mut matrix = Array2::zeros((points.len(), points.len()));
            for ((i, j), entry) in block.matrix.indexed_iter() {
                matrix[(places[i].0, places[j].0)] += places[i].1 * places[j].1 * entry;
            }
            DenseBlock { points, matrix }
        };
        let dense = errors.dense.iter().map(average_block).collect();
        let shifts = errors.shifts.read(|shifts| self.average_rows(shifts));
        Uncertainties::new(uncorrelated, shifts, dense)
    }
}
