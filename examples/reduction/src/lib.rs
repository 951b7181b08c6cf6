//! A two-pass sum as a generic trait method: one site, two kernels, and a winner per element type.

#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "opencl")]
pub mod opencl;

/// The most partial sums that a first pass leaves, and so the length of the scratch buffer.
pub const MAX_GROUPS: usize = 4096;

/// A type that the kernels can add.
pub trait Scalar: ktune::Element + Copy + From<i8> + std::iter::Sum {
    /// Its name in OpenCL C and CUDA C++.
    const C_NAME: &'static str;
}

impl Scalar for f32 {
    const C_NAME: &'static str = "float";
}

impl Scalar for i32 {
    const C_NAME: &'static str = "int";
}

/// Adds up buffers on a device.
pub trait Sum<T: Scalar> {
    type Buffer;

    /// Enqueues `total[0] = xs[0] + .. + xs[n - 1]`, in any order. Integers must not overflow.
    fn sum(&mut self, xs: &Self::Buffer, n: usize, total: &mut Self::Buffer) -> ktune::Result;
}
