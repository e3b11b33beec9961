//! Feed-forward networks of any depth and width, with one output.

mod evaluate;
mod units;

pub use evaluate::evaluate;
pub use units::Units;

use crate::error::require;
use crate::simd::{Real, Wide};
use crate::{Error, Result};
use ndarray::Array2;
use pulp::Simd;

/// The most parameters of all the networks of one fit.
pub const PARAMETER_LIMIT: usize = 5000;

/// What a unit does to its weighted sum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    Linear,
    Tanh,
    Sigmoid,
    Softplus,
    Sin,
    Gaussian,
    Exp,
    Sinh,
}

impl std::str::FromStr for Activation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name {
            "linear" => Self::Linear,
            "tanh" => Self::Tanh,
            "sigmoid" => Self::Sigmoid,
            "softplus" => Self::Softplus,
            "sin" => Self::Sin,
            "gaussian" => Self::Gaussian,
            "exp" => Self::Exp,
            "sinh" => Self::Sinh,
            _ => return Err(Error::Argument(format!("unknown activation {name:?}"))),
        })
    }
}

impl Activation {
    /// The value and the slope.
    #[inline(always)]
    pub fn apply<S: Simd, T: Real, const N: usize>(
        self,
        z: Wide<S, T, N>,
    ) -> (Wide<S, T, N>, Wide<S, T, N>) {
        let one = z.constant(1.0);
        match self {
            Self::Linear => (z, one),
            Self::Tanh => {
                let value = z.tanh();
                (value, (-value).mul_add(value, one))
            }
            Self::Sigmoid => {
                let value = z.sigmoid();
                (value, (-value).mul_add(value, value))
            }
            Self::Softplus => (z.softplus(), z.sigmoid()),
            Self::Sin => z.sin_cos(),
            Self::Gaussian => {
                // The floor keeps the tails, and their squares, out of the slow denormal range.
                let floor = z.constant(if T::DOUBLE { -100.0 } else { -16.0 });
                let value = (-z * z).max(floor).exp();
                (value, z.constant(-2.0) * z * value)
            }
            Self::Exp => {
                let value = z.exp();
                (value, value)
            }
            Self::Sinh => {
                let up = z.exp() * z.constant(0.5);
                let down = z.constant(0.25) / up;
                (up - down, up + down)
            }
        }
    }
}

/// Where one layer sits among a network's nodes and parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layer {
    pub fan_in: usize,
    pub units: usize,
    /// The first of its input nodes. Its own nodes follow them.
    pub input: usize,
    /// Each unit has `fan_in` weights and then a bias, from this parameter on.
    pub parameter: usize,
}

impl Layer {
    #[inline(always)]
    pub fn output(&self) -> usize {
        self.input + self.fan_in
    }

    /// The weights and the bias of one unit.
    #[inline(always)]
    pub fn span(&self, unit: usize) -> std::ops::Range<usize> {
        let start = self.parameter + unit * (self.fan_in + 1);
        start..start + self.fan_in + 1
    }
}

/// The nodes are numbered in order: the features, the hidden units, any skips, the output.
#[derive(Clone, Debug)]
pub struct Network {
    pub layers: Vec<Layer>,
    pub activation: Activation,
    /// The activation of the output.
    pub link: Activation,
    /// Further inputs, which pass the hidden layers by.
    pub skips: usize,
}

impl Network {
    pub fn new(
        features: usize,
        hidden: &[usize],
        activation: Activation,
        link: Activation,
    ) -> Result<Self> {
        let mut layers = Vec::new();
        let (mut fan_in, mut input, mut parameter) = (features, 0, 0);
        for &units in hidden.iter().chain(&[1]) {
            let sizes = 1..=PARAMETER_LIMIT;
            require(
                sizes.contains(&units) && sizes.contains(&fan_in),
                "a layer is empty or too wide",
            )?;
            layers.push(Layer {
                fan_in,
                units,
                input,
                parameter,
            });
            (input, parameter, fan_in) = (input + fan_in, parameter + units * (fan_in + 1), units);
        }
        require(
            parameter <= PARAMETER_LIMIT,
            "a network has too many parameters",
        )?;
        Ok(Self {
            layers,
            activation,
            link,
            skips: 0,
        })
    }

    /// With more inputs, whose weights stand just before the output's bias.
    pub fn with_skips(mut self, count: usize) -> Self {
        let last = self.layers.len() - 1;
        self.layers[last].fan_in += count;
        // With no hidden layer to pass, they are features like the others.
        self.skips += if last == 0 { 0 } else { count };
        self
    }

    /// The features and the skips.
    pub fn inputs(&self) -> usize {
        self.features() + self.skips
    }

    /// Puts the inputs in their places among the nodes.
    #[inline(always)]
    pub fn place<V: Copy>(&self, inputs: &[V], nodes: &mut [V]) {
        let (features, skips) = inputs.split_at(self.features());
        nodes[..features.len()].copy_from_slice(features);
        nodes[self.nodes() - 1 - skips.len()..][..skips.len()].copy_from_slice(skips);
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape<'_> {
        Shape {
            layers: &self.layers,
            activation: self.activation,
            link: self.link,
        }
    }

    #[inline(always)]
    pub fn features(&self) -> usize {
        self.shape().features()
    }

    #[inline(always)]
    pub fn nodes(&self) -> usize {
        self.shape().nodes()
    }

    #[inline(always)]
    pub fn parameters(&self) -> usize {
        self.shape().parameters()
    }
}

/// A borrowed [`Network`], which can also be a constant.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape<'a> {
    pub layers: &'a [Layer],
    pub activation: Activation,
    pub link: Activation,
}

impl Shape<'_> {
    #[inline(always)]
    pub fn last(&self) -> &Layer {
        &self.layers[self.layers.len() - 1]
    }

    #[inline(always)]
    pub fn features(&self) -> usize {
        self.layers[0].fan_in
    }

    #[inline(always)]
    pub fn nodes(&self) -> usize {
        self.last().output() + 1
    }

    #[inline(always)]
    pub fn parameters(&self) -> usize {
        self.last().span(0).end
    }

    /// From the features at the start of `values`, fills in the hidden nodes and returns the
    /// output before its link.
    #[inline(always)]
    pub fn forward<S: Simd, T: Real, const N: usize>(
        &self,
        weights: &[impl Weight<S, T, N>],
        values: &mut [Wide<S, T, N>],
        mut slopes: Option<&mut [Wide<S, T, N>]>,
    ) -> Wide<S, T, N> {
        for layer in &self.layers[..self.layers.len() - 1] {
            let (inputs, outputs) = values[layer.input..].split_at_mut(layer.fan_in);
            for unit in 0..layer.units {
                let sum = weighted_sum(&weights[layer.span(unit)], inputs);
                if let Some(slopes) = &mut slopes {
                    (outputs[unit], slopes[layer.output() + unit]) = self.activation.apply(sum);
                } else {
                    outputs[unit] = self.activation.apply(sum).0;
                }
            }
        }
        let last = self.last();
        weighted_sum(&weights[last.span(0)], &values[last.input..last.output()])
    }

    /// Turns each hidden node's slope into the derivative by its weighted sum, given that of the
    /// output in the last place.
    #[inline(always)]
    pub fn backward<S: Simd, T: Real, const N: usize>(
        &self,
        weights: &[impl Weight<S, T, N>],
        slopes: &mut [Wide<S, T, N>],
    ) {
        for layer in self.layers[1..].iter().rev() {
            let (below, above) = slopes[layer.input..].split_at_mut(layer.fan_in);
            for (k, slope) in below.iter_mut().enumerate() {
                let mut sum = slope.constant(0.0);
                for (unit, &delta) in above[..layer.units].iter().enumerate() {
                    sum = delta.mul_add(weights[layer.span(unit).start + k].spread(sum), sum);
                }
                *slope = *slope * sum;
            }
        }
    }
}

/// A parameter: one number for all lanes when they are points, a vector when they are replicas.
pub trait Weight<S: Simd, T: Real, const N: usize>: Copy {
    fn spread(self, like: Wide<S, T, N>) -> Wide<S, T, N>;
}

impl<S: Simd, T: Real, const N: usize> Weight<S, T, N> for T {
    #[inline(always)]
    fn spread(self, like: Wide<S, T, N>) -> Wide<S, T, N> {
        like.filled(self)
    }
}

impl<S: Simd, T: Real, const N: usize> Weight<S, T, N> for Wide<S, T, N> {
    #[inline(always)]
    fn spread(self, _: Self) -> Self {
        self
    }
}

/// `weights` ends with the bias.
#[inline(always)]
pub fn weighted_sum<S: Simd, T: Real, const N: usize>(
    weights: &[impl Weight<S, T, N>],
    inputs: &[Wide<S, T, N>],
) -> Wide<S, T, N> {
    let mut sum = weights[inputs.len()].spread(inputs[0]);
    for (input, weight) in inputs.iter().zip(weights) {
        sum = input.mul_add(weight.spread(sum), sum);
    }
    sum
}

/// One function's part in the data: point `i` gets `coefficients[i] * network(features[i])`.
#[derive(Clone)]
pub struct Term {
    pub network: Network,
    /// (points, features)
    pub features: Array2<f64>,
    pub coefficients: Vec<f64>,
}

/// The number of parameters of all the terms, once they are found to match the data.
pub fn count_parameters(terms: &[Term], points: usize) -> Result<usize> {
    for term in terms {
        let fits = term.features.dim() == (points, term.network.features());
        require(
            fits && term.coefficients.len() == points,
            "a network's features do not match the data",
        )?;
    }
    let parameters = terms.iter().map(|term| term.network.parameters()).sum();
    require(
        (1..=PARAMETER_LIMIT).contains(&parameters),
        "a fit has no parameters, or too many",
    )?;
    Ok(parameters)
}
