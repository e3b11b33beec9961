//! One vector type for every instruction set and both precisions.
//!
//! A kernel is written once against [`Wide`], and its body runs inside [`vectorized!`] so that
//! it is compiled for the instruction set that was found at run time.

mod functions;
mod products;

pub use products::{Rows, add_products};
pub use pulp::Arch;

use bytemuck::Pod;
use pulp::Simd;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// Compiles a block for the instruction set of `$simd`. What it calls must be `inline(always)`.
#[macro_export]
macro_rules! vectorized {
    ($simd:expr, $body:block) => {
        $crate::simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}

/// The bound makes the closure a plain `FnOnce`. Any other kind is called through a shim, which
/// is not inlined and so loses the instruction set.
#[inline(always)]
pub fn vectorize<S: Simd, R>(simd: S, body: impl FnOnce() -> R) -> R {
    simd.vectorize(body)
}

/// Compiles a loop that vectorises by itself for the best instruction set of this processor.
#[inline(always)]
pub fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    Arch::new().dispatch(body)
}

/// Every instruction set that this processor runs, the portable one first.
pub fn instruction_sets() -> Vec<pulp::Arch> {
    let mut sets = vec![pulp::Arch::Scalar];
    #[cfg(target_arch = "x86_64")]
    {
        sets.extend(pulp::x86::V3::try_new().map(pulp::Arch::V3));
        sets.extend(pulp::x86::V4::try_new().map(pulp::Arch::V4));
    }
    #[cfg(not(target_arch = "x86_64"))]
    sets.push(pulp::Arch::new());
    sets
}

/// `f32` or `f64`, with its register type and operations under an instruction set.
pub trait Real: Pod + Send + Sync + Into<f64> + faer::traits::RealField {
    type Register<S: Simd>: Pod + Send + Sync;
    const DOUBLE: bool;

    fn of(value: f64) -> Self;
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Register<S>;
    fn binary<S: Simd>(
        simd: S,
        operation: Binary,
        a: Self::Register<S>,
        b: Self::Register<S>,
    ) -> Self::Register<S>;
    fn fused<S: Simd>(simd: S, abc: [Self::Register<S>; 3]) -> Self::Register<S>;
    fn total<S: Simd>(simd: S, a: Self::Register<S>) -> Self;
    /// Moves the lowest bits of each lane into its exponent field.
    fn low_bits_to_exponent<S: Simd>(a: Self::Register<S>) -> Self::Register<S>;
}

#[derive(Clone, Copy)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Xor,
}

macro_rules! real {
    ($real:ty, $bits:ty, $register:ident, $splat:ident, $fused:ident, $total:ident,
     $($operation:ident => $method:ident),*) => {
        impl Real for $real {
            type Register<S: Simd> = S::$register;
            const DOUBLE: bool = size_of::<$real>() == 8;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $real
            }
            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$register {
                simd.$splat(value)
            }
            #[inline(always)]
            fn binary<S: Simd>(simd: S, operation: Binary, a: S::$register, b: S::$register) -> S::$register {
                match operation {
                    $(Binary::$operation => simd.$method(a, b),)*
                }
            }
            #[inline(always)]
            fn fused<S: Simd>(simd: S, [a, b, c]: [S::$register; 3]) -> S::$register {
                simd.$fused(a, b, c)
            }
            #[inline(always)]
            fn total<S: Simd>(simd: S, a: S::$register) -> Self {
                simd.$total(a)
            }
            #[inline(always)]
            fn low_bits_to_exponent<S: Simd>(a: S::$register) -> S::$register {
                let mut registers = [a];
                for lane in bytemuck::cast_slice_mut::<_, $bits>(&mut registers) {
                    *lane <<= <$real>::MANTISSA_DIGITS - 1;
                }
                registers[0]
            }
        }
    };
}

real!(f32, u32, f32s, splat_f32s, mul_add_e_f32s, reduce_sum_f32s, Add => add_f32s, Sub => sub_f32s,
      Mul => mul_f32s, Div => div_f32s, Min => min_f32s, Max => max_f32s, Xor => xor_f32s);
real!(f64, u64, f64s, splat_f64s, mul_add_e_f64s, reduce_sum_f64s, Add => add_f64s, Sub => sub_f64s,
      Mul => mul_f64s, Div => div_f64s, Min => min_f64s, Max => max_f64s, Xor => xor_f64s);

/// `N` registers that act as one vector. Several hide the latency of each other's instructions.
/// It is aligned, because a load that straddles two cache lines costs two.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Wide<S: Simd, T: Real, const N: usize> {
    simd: S,
    registers: [T::Register<S>; N],
}

/// A run of consecutive points.
pub type Tile<S, T> = Wide<S, T, 4>;

impl<S: Simd, T: Real, const N: usize> Wide<S, T, N> {
    pub const LANES: usize = N * size_of::<T::Register<S>>() / size_of::<T>();

    #[inline(always)]
    pub fn splat(simd: S, value: T) -> Self {
        let registers = [T::splat(simd, value); N];
        Self { simd, registers }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, T::of(0.0))
    }

    /// A constant of the same type as this vector.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        self.filled(T::of(value))
    }

    #[inline(always)]
    pub fn filled(self, value: T) -> Self {
        Self::splat(self.simd, value)
    }

    /// The first `LANES` values, padded with zeros if there are fewer.
    #[inline(always)]
    pub fn gather(simd: S, values: impl IntoIterator<Item = f64>) -> Self {
        let mut vector = Self::zero(simd);
        for (lane, value) in vector.lanes_mut().iter_mut().zip(values) {
            *lane = T::of(value);
        }
        vector
    }

    #[inline(always)]
    pub fn lanes(&self) -> &[T] {
        bytemuck::cast_slice(&self.registers)
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.registers)
    }

    #[inline(always)]
    pub fn register(&self, index: usize) -> Wide<S, T, 1> {
        Wide {
            simd: self.simd,
            registers: [self.registers[index]],
        }
    }

    #[inline(always)]
    fn binary(mut self, operation: Binary, other: Self) -> Self {
        for i in 0..N {
            self.registers[i] =
                T::binary(self.simd, operation, self.registers[i], other.registers[i]);
        }
        self
    }

    /// `self * factor + term`
    #[inline(always)]
    pub fn mul_add(mut self, factor: Self, term: Self) -> Self {
        for i in 0..N {
            let abc = [self.registers[i], factor.registers[i], term.registers[i]];
            self.registers[i] = T::fused(self.simd, abc);
        }
        self
    }

    /// `self * factor + term`, with one factor for all lanes.
    #[inline(always)]
    pub fn scale_add(self, factor: T, term: Self) -> Self {
        self.mul_add(Self::splat(self.simd, factor), term)
    }

    /// Adds `self * other` to one register, whose lanes then sum to the dot product.
    #[inline(always)]
    pub fn dot_add(self, other: Self, mut sum: Wide<S, T, 1>) -> Wide<S, T, 1> {
        for i in 0..N {
            sum = self.register(i).mul_add(other.register(i), sum);
        }
        sum
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.binary(Binary::Min, other)
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.binary(Binary::Max, other)
    }

    #[inline(always)]
    pub fn sum(self) -> T {
        let mut sum = self.register(0);
        for i in 1..N {
            sum = sum + self.register(i);
        }
        T::total(self.simd, sum.registers[0])
    }
}

macro_rules! operator {
    ($($name:ident $method:ident),*) => {$(
        impl<S: Simd, T: Real, const N: usize> $name for Wide<S, T, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.binary(Binary::$name, other)
            }
        }
    )*};
}

impl<S: Simd, const N: usize> Wide<S, f64, N> {
    #[inline(always)]
    pub fn sqrt(mut self) -> Self {
        for i in 0..N {
            self.registers[i] = self.simd.sqrt_f64s(self.registers[i]);
        }
        self
    }
}

operator!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd, T: Real, const N: usize> Neg for Wide<S, T, N> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.binary(Binary::Xor, self.constant(-0.0))
    }
}
