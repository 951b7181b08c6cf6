//! `y = a * x + y`: the smallest site worth tuning.

#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "opencl")]
pub mod opencl;
