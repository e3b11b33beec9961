//! The operations of a formula, with their derivatives.

use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Elementary {
    pub value: fn(f64) -> f64,
    pub slope: fn(f64) -> f64,
}

impl std::str::FromStr for Elementary {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let of = |value, slope| Ok(Self { value, slope });
        match name {
            "exp" => of(f64::exp, f64::exp),
            "log" => of(f64::ln, f64::recip),
            "log10" => of(f64::log10, |x| std::f64::consts::LOG10_E / x),
            "sqrt" => of(f64::sqrt, |x| 0.5 / x.sqrt()),
            "abs" => of(f64::abs, f64::signum),
            "sin" => of(f64::sin, f64::cos),
            "cos" => of(f64::cos, |x| -x.sin()),
            "tan" => of(f64::tan, |x| x.cos().powi(-2)),
            "asin" => of(f64::asin, |x| (1.0 - x * x).sqrt().recip()),
            "acos" => of(f64::acos, |x| -(1.0 - x * x).sqrt().recip()),
            "atan" => of(f64::atan, |x| (1.0 + x * x).recip()),
            "sinh" => of(f64::sinh, f64::cosh),
            "cosh" => of(f64::cosh, f64::sinh),
            "tanh" => of(f64::tanh, |x| x.cosh().powi(-2)),
            "asinh" => of(f64::asinh, |x| x.hypot(1.0).recip()),
            _ => Err(Error::Argument(format!("unknown function {name:?}"))),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

impl std::str::FromStr for Operator {
    type Err = Error;

    fn from_str(sign: &str) -> Result<Self> {
        Ok(match sign {
            "+" => Self::Add,
            "-" => Self::Subtract,
            "*" => Self::Multiply,
            "/" => Self::Divide,
            "^" => Self::Power,
            _ => return Err(Error::Argument(format!("unknown operator {sign:?}"))),
        })
    }
}

impl Operator {
    #[inline(always)]
    pub fn value(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power => a.powf(b),
        }
    }

    /// By `a` and by `b`, given the value.
    pub fn slopes(self, a: f64, b: f64, value: f64) -> [f64; 2] {
        match self {
            Self::Add => [1.0, 1.0],
            Self::Subtract => [1.0, -1.0],
            Self::Multiply => [b, a],
            Self::Divide => [b.recip(), -value / b],
            // A power of zero stays zero as its exponent changes.
            Self::Power if a == 0.0 => [b * a.powf(b - 1.0), 0.0],
            Self::Power => [b * value / a, value * a.ln()],
        }
    }
}
