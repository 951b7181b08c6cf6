//! Hashes that stay the same across machines and releases.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// 32 hexadecimal digits.
pub fn of_bytes(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Goes through JSON, so that the parts of a tuple or list cannot run into each other.
pub fn of(value: &impl Serialize) -> String {
    of_bytes(&serde_json::to_vec(value).expect("hashed values have only strings as keys"))
}
