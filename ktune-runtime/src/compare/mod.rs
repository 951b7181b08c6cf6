//! Decides whether an output agrees with its reference.

#[cfg(feature = "tuning")]
mod bounds;
mod chunks;
#[cfg(feature = "tuning")]
mod groups;
mod peers;
mod scales;
#[cfg(test)]
mod tolerance_tests;

pub(crate) use chunks::judge_chunks;
#[cfg(feature = "tuning")]
pub use {
    bounds::Bounds,
    groups::{drop_outsized_parts, groups_of_like_scale},
};

use crate::element::{Field, Layout, Scalar};
use peers::Peers;
use scales::Scales;
use std::cell::LazyCell;

/// A float agrees if it is within `relative * |expected| + absolute`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "shared with the CLI alone")]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    /// Fails unless both bounds are finite and not negative.
    pub(crate) fn validate(self) -> crate::error::Result {
        let is_valid = |bound: f64| (0.0..f64::INFINITY).contains(&bound);
        if is_valid(self.relative) && is_valid(self.absolute) {
            Ok(())
        } else {
            Err("a tolerance must be finite and not negative".into())
        }
    }
}

/// How far a float may be off. Integers are exact.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "shared with the CLI alone")]
pub enum ToleranceRule {
    Given(Tolerance),
    /// A float may be off in about half its digits, or by this share of its size if that is more.
    /// The size is its own or that of the values that it belongs with, which allows for reordered
    /// sums that cancel.
    Usual(f64),
}

/// Says how `actual` differs from `expected`, unless they agree. The text is meant to follow the
/// output's name.
pub fn difference(
    layout: &Layout,
    expected: &[u8],
    actual: &[u8],
    tolerance: ToleranceRule,
) -> Option<String> {
    if expected == actual {
        return None;
    }
    let count = expected.len() / layout.size;
    if expected.len() != actual.len() {
        return Some(format!(
            " has {} elements, expected {count}",
            actual.len() / layout.size
        ));
    }
    let mut wrong = Vec::new();
    for field in &layout.fields {
        let column = Column {
            field,
            stride: layout.size,
        };
        if let Some(mismatches) = column.mismatches(expected, actual, tolerance) {
            wrong.push((field, mismatches));
        }
    }
    let &(field, Mismatches { first, .. }) = wrong.iter().min_by_key(|(_, found)| found.first)?;
    let total: usize = wrong.iter().map(|(_, found)| found.count).sum();
    let value = |bytes: &[u8]| {
        show(
            field.scalar,
            &bytes[first * layout.size..][field.bytes.clone()],
        )
    };
    let values = count * layout.fields.len();
    Some(format!(
        "[{first}]{} is {}, expected {}; {total} of {values} values differ",
        field.path,
        value(actual),
        value(expected)
    ))
}

/// Whether there are floats and every one is NaN or infinite, so that agreeing with them proves
/// nothing.
#[cfg(any(feature = "tuning", feature = "adapt"))]
pub fn holds_no_number(layout: &Layout, bytes: &[u8]) -> bool {
    let is_not_finite = |field: &Field, element: &[u8]| {
        float(field.scalar, &element[field.bytes.clone()]).is_some_and(|value| !value.is_finite())
    };
    !bytes.is_empty()
        && bytes.chunks_exact(layout.size).all(|element| {
            layout
                .fields
                .iter()
                .all(|field| is_not_finite(field, element))
        })
}

/// The share of its size that a number may be off by, unless the user says.
pub fn usual_tolerance(scalar: Scalar) -> f64 {
    match scalar {
        Scalar::F16 => 1e-2,
        Scalar::Bf16 => 5e-2,
        Scalar::F32 => 3e-4,
        Scalar::F64 => 1e-9,
        Scalar::Signed | Scalar::Unsigned | Scalar::Bool => 0.0,
    }
}

/// The error that the usual tolerance allows in `expected`, whatever its row and column hold.
fn usual_error(expected: f64, relative: f64, scales: &Scales) -> f64 {
    // A result may underflow: `f16` then has coarse steps, and the other types may be flushed to
    // zero.
    let underflow = if relative >= usual_tolerance(Scalar::F16) {
        1.2e-7
    } else if relative >= usual_tolerance(Scalar::F32) {
        f64::from(f32::MIN_POSITIVE)
    } else {
        f64::MIN_POSITIVE
    };
    (relative * scales.size_of(expected)).max(underflow.min(relative * scales.median))
}

/// Whether a float is no further than `allowed` from the expected one. NaN and infinity agree only
/// with themselves.
fn is_within(expected: f64, actual: f64, allowed: f64) -> bool {
    let is_close =
        expected.is_finite() && actual.is_finite() && (actual - expected).abs() <= allowed;
    is_close || expected == actual || (expected.is_nan() && actual.is_nan())
}

/// The values of one field that disagree with the reference.
struct Mismatches {
    /// The index of the first one's element.
    first: usize,
    count: usize,
}

/// One field of every element.
struct Column<'a> {
    field: &'a Field,
    stride: usize,
}

impl Column<'_> {
    /// Compares this field of every element. Returns `None` if all agree.
    fn mismatches(
        &self,
        expected: &[u8],
        actual: &[u8],
        tolerance: ToleranceRule,
    ) -> Option<Mismatches> {
        // One arm for each type, so that the loop is compiled for it.
        let decoded = |scalar| move |bytes: &[u8]| float(scalar, bytes).unwrap_or(f64::NAN);
        match self.field.scalar {
            Scalar::Signed | Scalar::Unsigned => {
                self.count(expected, actual, |_, expected, actual| expected == actual)
            }
            Scalar::Bool => self.count(expected, actual, |_, expected, actual| {
                (expected[0] == 0) == (actual[0] == 0)
            }),
            Scalar::F16 => self.floats(expected, actual, tolerance, decoded(Scalar::F16)),
            Scalar::Bf16 => self.floats(expected, actual, tolerance, decoded(Scalar::Bf16)),
            Scalar::F32 => self.floats(expected, actual, tolerance, |bytes| {
                f32::from_ne_bytes(array(bytes)).into()
            }),
            Scalar::F64 => self.floats(expected, actual, tolerance, |bytes| {
                f64::from_ne_bytes(array(bytes))
            }),
        }
    }

    /// Compares a field of floats, which `decode` reads.
    fn floats(
        &self,
        expected: &[u8],
        actual: &[u8],
        given: ToleranceRule,
        decode: impl Fn(&[u8]) -> f64,
    ) -> Option<Mismatches> {
        let relative = match given {
            ToleranceRule::Given(Tolerance { relative, absolute }) => {
                return self.count(expected, actual, |_, expected, actual| {
                    let expected = decode(expected);
                    is_within(
                        expected,
                        decode(actual),
                        relative * expected.abs() + absolute,
                    )
                });
            }
            ToleranceRule::Usual(min_relative) => {
                usual_tolerance(self.field.scalar).max(min_relative)
            }
        };
        // Each of the three sizes costs more to find than the one before, and is needed less often.
        let scales = LazyCell::new(|| Scales::of(self.values(expected).map(&decode)));
        let value_at =
            |index: usize| decode(&expected[index * self.stride..][self.field.bytes.clone()]);
        let len = expected.len() / self.stride;
        let mut peers = None;
        let mut is_wrong = false;
        self.count(expected, actual, |index, expected, actual| {
            let expected = decode(expected);
            let actual = decode(actual);
            let agrees_at = |size: f64| is_within(expected, actual, relative * size);
            if agrees_at(expected.abs())
                || is_within(expected, actual, usual_error(expected, relative, &scales))
            {
                return true;
            }
            // Once the verdict is certain, the peers could change only the count in the message.
            let peers = peers.get_or_insert_with(|| Peers::new(&value_at, len, &scales));
            let agrees = !is_wrong && agrees_at(peers.scale_at(index));
            is_wrong |= !agrees;
            agrees
        })
    }

    /// Counts the values for which `agree(index, expected, actual)` is false.
    fn count(
        &self,
        expected: &[u8],
        actual: &[u8],
        mut agree: impl FnMut(usize, &[u8], &[u8]) -> bool,
    ) -> Option<Mismatches> {
        let mut found = None;
        for (index, (expected, actual)) in
            self.values(expected).zip(self.values(actual)).enumerate()
        {
            if !agree(index, expected, actual) {
                let none_yet = Mismatches {
                    first: index,
                    count: 0,
                };
                found.get_or_insert(none_yet).count += 1;
            }
        }
        found
    }

    fn values<'b>(&self, bytes: &'b [u8]) -> impl Iterator<Item = &'b [u8]> + use<'b> {
        let start = self.field.bytes.start;
        let end = self.field.bytes.end;
        bytes
            .chunks_exact(self.stride)
            .map(move |element| &element[start..end])
    }
}

fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or([0; N])
}

/// Reads a float. Returns `None` if `scalar` is no float, or needs a feature that is off.
pub fn float(scalar: Scalar, bytes: &[u8]) -> Option<f64> {
    match scalar {
        #[cfg(feature = "half-2")]
        Scalar::F16 => Some(half::f16::from_ne_bytes(array(bytes)).into()),
        #[cfg(feature = "half-2")]
        Scalar::Bf16 => Some(half::bf16::from_ne_bytes(array(bytes)).into()),
        Scalar::F32 => Some(f32::from_ne_bytes(array(bytes)).into()),
        Scalar::F64 => Some(f64::from_ne_bytes(array(bytes))),
        _ => None,
    }
}

/// The value of one field, as nearly as a float can hold it.
#[cfg(feature = "tuning")]
pub fn number(scalar: Scalar, bytes: &[u8]) -> f64 {
    let (bits, spare) = widened(bytes);
    float(scalar, bytes).unwrap_or(if scalar == Scalar::Signed {
        ((bits << spare) as i128 >> spare) as f64
    } else {
        bits as f64
    })
}

/// Every number in `bytes`, element by element.
#[cfg(feature = "tuning")]
pub fn numbers(layout: &Layout, bytes: &[u8]) -> Vec<f64> {
    let elements = bytes.chunks_exact(layout.size);
    elements
        .flat_map(|element| {
            layout
                .fields
                .iter()
                .map(|field| number(field.scalar, &element[field.bytes.clone()]))
        })
        .collect()
}

/// Returns the bits of an integer as a `u128`, and how many of the high bits are unused.
fn widened(bytes: &[u8]) -> (u128, usize) {
    let mut wide = [0; 16];
    let start = if cfg!(target_endian = "big") {
        16 - bytes.len()
    } else {
        0
    };
    wide[start..][..bytes.len()].copy_from_slice(bytes);
    (u128::from_ne_bytes(wide), 128 - 8 * bytes.len())
}

/// Formats one number for a message.
fn show(scalar: Scalar, bytes: &[u8]) -> String {
    let (bits, spare) = widened(bytes);
    match (scalar, float(scalar, bytes)) {
        (Scalar::F64, Some(value)) => format!("{value:?}"),
        (_, Some(value)) => format!("{:?}", value as f32),
        (Scalar::Signed, _) => ((bits << spare) as i128 >> spare).to_string(),
        (Scalar::Bool, _) => (bits != 0).to_string(),
        _ => bits.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::{Element, to_bytes};

    fn differ<T: Element>(expected: &[T], actual: &[T]) -> Option<String> {
        difference(
            &Layout::of::<T>(),
            &to_bytes(expected),
            &to_bytes(actual),
            ToleranceRule::Usual(0.0),
        )
    }

    #[test]
    fn the_tolerance_follows_the_scale() {
        for scale in [1e-30f32, 1.0, 1e30] {
            let expected = [scale, -2.0 * scale, 1e-6 * scale];
            assert_eq!(
                differ(&expected, &[1.00001 * scale, -2.0 * scale, 0.0]),
                None
            );
            assert!(differ(&expected, &[1.001 * scale, -2.0 * scale, 0.0]).is_some());
            assert!(differ(&expected, &[0.0; 3]).is_some());
        }
        assert!(
            differ(&[1.0f64], &[1.0000001]).is_some(),
            "single precision is not good enough for f64"
        );
    }

    #[test]
    fn a_sentinel_hides_nothing() {
        assert!(differ(&[f32::MAX, 1.0, 2.0], &[f32::MAX, 1.0, 3.0]).is_some());
        assert!(differ(&[f32::MAX, 1.0], &[f32::MAX, 2.0]).is_some());
    }

    #[test]
    fn nan_and_infinity_agree_only_with_themselves() {
        assert_eq!(
            differ(&[f32::NAN, f32::INFINITY], &[-f32::NAN, f32::INFINITY]),
            None
        );
        assert!(differ(&[f32::INFINITY], &[1.0]).is_some());
        assert!(differ(&[f32::INFINITY], &[f32::NEG_INFINITY]).is_some());
        assert_eq!(
            differ(&[1.0f32, 2.0], &[1.0, f32::NAN]).unwrap(),
            "[1] is NaN, expected 2.0; 1 of 2 values differ"
        );
    }

    #[test]
    fn integers_are_exact() {
        assert_eq!(
            differ(&[[0i16, -5]], &[[0, -4]]).unwrap(),
            "[0][1] is -4, expected -5; 1 of 2 values differ"
        );
        assert!(
            differ(&[u64::MAX], &[u64::MAX - 1])
                .unwrap()
                .contains("18446744073709551614")
        );
        assert_eq!(
            differ(&[1u8, 2], &[1]).unwrap(),
            " has 1 elements, expected 2"
        );
    }
}
