//! Which node stands in each lane of a sheet.

use super::problem::Theory;
use super::sheet::Sheet;
use crate::data::Metric;
use crate::measurement::Sparse;
use crate::simd::{Real, Tile};
use pulp::Simd;

/// A datum with up to so many nodes always gets strips.
const FEW_NODES: usize = 16;

/// A node in a lane, and the entry of the map's slopes that weights it.
#[derive(Clone, Copy)]
pub struct Place {
    pub strip: usize,
    pub lane: usize,
    pub node: usize,
    pub variable: usize,
    pub row: usize,
    pub entry: usize,
}

/// Whether a datum gets strips, and not a dense row. Strips pay where they are mostly full, and
/// where few nodes would be evaluated twice.
pub fn is_local(slopes: &Sparse, row: usize) -> bool {
    let entries = slopes.values.len();
    let usual = if entries <= 2 * slopes.width {
        3 * entries / slopes.rows().max(64)
    } else {
        0
    };
    slopes.span(row).len() <= usual.max(FEW_NODES)
}

/// The strips of the data with few nodes: in each tile, the k-th node of each datum.
pub fn local<S: Simd, T: Real>(
    simd: S,
    theory: &Theory,
    slopes: &Sparse,
    metric: &Metric<S, T>,
) -> (Sheet<S, T>, Vec<Place>) {
    let (mut sheet, mut places) = (Sheet::new(simd, theory), Vec::new());
    let lanes = Tile::<S, T>::LANES;
    for slots in metric.slots().chunks(lanes) {
        for (index, function) in theory.functions.iter().enumerate() {
            let mut strips: Vec<Vec<Option<usize>>> = Vec::new();
            for (lane, row) in slots.iter().enumerate() {
                let Some(row) = row.filter(|&row| is_local(slopes, row)) else {
                    continue;
                };
                let own = slopes.span(row).filter_map(|entry| {
                    let (owner, node) = theory.nodes[slopes.columns[entry]]?;
                    (owner == index).then_some((entry, node))
                });
                for (depth, (entry, node)) in own.enumerate() {
                    strips.resize(strips.len().max(depth + 1), vec![None; lanes]);
                    strips[depth][lane] = Some(node);
                    places.push(Place {
                        strip: sheet.strips.len() + depth,
                        lane,
                        node,
                        variable: slopes.columns[entry],
                        row,
                        entry,
                    });
                }
            }
            for nodes in strips {
                sheet.push(index, |lane, k| {
                    nodes[lane].map_or(0.0, |node| function.inputs[(node, k)])
                });
            }
        }
        sheet.end_tile();
    }
    (sheet, places)
}
