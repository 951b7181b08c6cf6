//! What build.rs compiles.

pub const NEGATE_PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/negate.ptx"));

unsafe extern "C" {
    pub fn histogram(counts: *mut u32, bytes: *const u8, n: usize);
}
