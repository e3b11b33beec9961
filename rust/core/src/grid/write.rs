//! The text of a member file below its header.

use super::Knots;
use crate::Result;
use crate::error::require;

/// Each number takes the fewest digits that read back as the same number.
fn push_line(text: &mut Vec<u8>, numbers: impl Iterator<Item = f64>) {
    let mut digits = ryu::Buffer::new();
    for number in numbers {
        text.extend(digits.format(number).as_bytes());
        text.push(b' ');
    }
    text.pop();
    text.push(b'\n');
}

/// `values` lie in the order (function, Q, x).
pub fn format_blocks(knots: &Knots, ids: &[i32], values: &[f64]) -> Result<Vec<u8>> {
    let fits = !ids.is_empty() && values.len() == ids.len() * knots.count();
    require(fits, "the values do not match the knots")?;
    let finite = values.iter().all(|value| value.is_finite());
    require(finite, "a member has values that are not finite")?;
    let id_line = ids.iter().map(i32::to_string).collect::<Vec<_>>().join(" ");
    let mut text = Vec::new();
    let mut first_q = 0;
    for subgrid in knots.q.chunk_by(|a, b| a != b) {
        push_line(&mut text, knots.x.iter().copied());
        push_line(&mut text, subgrid.iter().copied());
        text.extend(id_line.bytes().chain(*b"\n"));
        for x in 0..knots.x.len() {
            for q in first_q..first_q + subgrid.len() {
                let functions = values.chunks_exact(knots.count());
                push_line(&mut text, functions.map(|f| f[q * knots.x.len() + x]));
            }
        }
        text.extend(b"---\n");
        first_q += subgrid.len();
    }
    Ok(text)
}
