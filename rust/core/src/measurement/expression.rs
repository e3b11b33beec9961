//! A formula over vectors, as a tree.

use super::operations::{Elementary, Operator};
use super::sparse::{Builder, Sparse};
use crate::Result;
use crate::error::require;
use std::sync::Arc;

enum Kind {
    Constant(Vec<f64>),
    Variables(Vec<usize>),
    Call(Elementary, Expression),
    Binary(Operator, Expression, Expression),
    Linear(Sparse, Expression),
}

/// A vector that depends on some variables. What depends on none is folded into a constant.
#[derive(Clone)]
pub struct Expression {
    kind: Arc<Kind>,
    pub length: usize,
    /// One more than the highest variable in it.
    pub variables: usize,
    /// The lowest one.
    pub lowest: usize,
    /// Whether it is linear in the variables, apart from a constant.
    pub affine: bool,
}

impl Expression {
    fn new(kind: Kind, length: usize, variables: usize, affine: bool) -> Self {
        let lowest = match &kind {
            Kind::Constant(_) => usize::MAX,
            Kind::Variables(indices) => indices.iter().copied().min().unwrap_or(usize::MAX),
            Kind::Call(_, operand) | Kind::Linear(_, operand) => operand.lowest,
            Kind::Binary(_, left, right) => left.lowest.min(right.lowest),
        };
        let expression = Self {
            lowest,
            kind: Arc::new(kind),
            length,
            variables,
            affine,
        };
        if variables > 0 || matches!(*expression.kind, Kind::Constant(_)) {
            return expression;
        }
        Self::constant(expression.values::<1>(&[]).into_flattened())
    }

    pub fn constant(values: Vec<f64>) -> Self {
        let length = values.len();
        Self::new(Kind::Constant(values), length, 0, true)
    }

    pub fn variables(indices: Vec<usize>) -> Self {
        let count = indices.iter().max().map_or(0, |i| i.saturating_add(1));
        let length = indices.len();
        Self::new(Kind::Variables(indices), length, count, true)
    }

    pub fn call(self, function: Elementary) -> Self {
        let (length, variables) = (self.length, self.variables);
        Self::new(Kind::Call(function, self), length, variables, false)
    }

    pub fn binary(self, operator: Operator, other: Self) -> Result<Self> {
        require(self.length == other.length, "two operands differ in length")?;
        let stays_affine = match operator {
            Operator::Add | Operator::Subtract => true,
            Operator::Multiply => self.variables.min(other.variables) == 0,
            Operator::Divide => other.variables == 0,
            Operator::Power => false,
        };
        let affine = stays_affine && self.affine && other.affine;
        let (length, variables) = (self.length, self.variables.max(other.variables));
        let kind = Kind::Binary(operator, self, other);
        Ok(Self::new(kind, length, variables, affine))
    }

    /// A matrix times this vector.
    pub fn linear(self, matrix: Sparse) -> Result<Self> {
        require(
            matrix.width <= self.length,
            "a matrix is wider than its operand",
        )?;
        let (length, variables, affine) = (matrix.rows(), self.variables, self.affine);
        let kind = Kind::Linear(matrix, self);
        Ok(Self::new(kind, length, variables, affine))
    }

    /// For `L` sets of variables at once.
    pub fn values<const L: usize>(&self, at: &[[f64; L]]) -> Vec<[f64; L]> {
        match &*self.kind {
            Kind::Constant(values) => values.iter().map(|&value| [value; L]).collect(),
            Kind::Variables(indices) => indices.iter().map(|&index| at[index]).collect(),
            Kind::Call(function, operand) => {
                let mut values = operand.values(at);
                for value in values.as_flattened_mut() {
                    *value = (function.value)(*value);
                }
                values
            }
            Kind::Binary(operator, left, right) => {
                let (mut values, others) = (left.values(at), right.values(at));
                for (a, &b) in (values.as_flattened_mut().iter_mut()).zip(others.as_flattened()) {
                    *a = operator.value(*a, b);
                }
                values
            }
            Kind::Linear(matrix, operand) => {
                let values = operand.values(at);
                crate::simd::dispatch(
                    #[inline(always)]
                    || matrix.times(&values),
                )
            }
        }
    }

    /// The values, and their derivatives by the variables.
    pub fn linearise(&self, at: &[f64]) -> (Vec<f64>, Sparse) {
        let mut slopes = Builder::new(self.length, self.variables);
        let mut by_rows = |row: &mut dyn FnMut(usize, &mut Builder) -> f64| {
            let finish = |index| {
                let value = row(index, &mut slopes);
                slopes.end_row();
                value
            };
            (0..self.length).map(finish).collect()
        };
        let values = match &*self.kind {
            Kind::Constant(values) => by_rows(&mut |i, _| values[i]),
            Kind::Variables(indices) => by_rows(&mut |i, row| {
                row.add([(indices[i], 1.0)].into_iter(), 1.0);
                at[indices[i]]
            }),
            Kind::Call(function, operand) => {
                let (values, inner) = operand.linearise(at);
                by_rows(&mut |i, row| {
                    row.add(inner.row(i), (function.slope)(values[i]));
                    (function.value)(values[i])
                })
            }
            Kind::Binary(operator, left, right) => {
                let ((a, of_a), (b, of_b)) = (left.linearise(at), right.linearise(at));
                by_rows(&mut |i, row| {
                    let value = operator.value(a[i], b[i]);
                    let [by_a, by_b] = operator.slopes(a[i], b[i], value);
                    row.add(of_a.row(i), by_a);
                    row.add(of_b.row(i), by_b);
                    value
                })
            }
            Kind::Linear(matrix, operand) => {
                let (values, inner) = operand.linearise(at);
                by_rows(&mut |i, row| {
                    let term = |(column, weight)| {
                        row.add(inner.row(column), weight);
                        weight * values[column]
                    };
                    matrix.row(i).map(term).sum()
                })
            }
        };
        (values, slopes.finish())
    }
}
