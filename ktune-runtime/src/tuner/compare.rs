//! Decides whether an output agrees with its reference.

use super::element::{Field, Layout, Scalar};

/// How many values are looked at to find an output's typical size.
const SCALE_SAMPLES: usize = 4096;

/// A float agrees if it is within `relative * |expected| + absolute`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "shared with the CLI alone")]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

/// How far a float may be off. Integers are exact.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "shared with the CLI alone")]
pub enum Leeway {
    Given(Tolerance),
    /// By about half its digits, or by this share if that is more, measured against its own size or the output's
    /// typical one: that allows for reordered sums that cancel.
    Usual(f64),
}

/// How `actual` differs from `expected`, unless they agree.
pub fn difference(layout: &Layout, expected: &[u8], actual: &[u8], tolerance: Leeway) -> Option<String> {
    if expected == actual {
        return None;
    }
    let count = expected.len() / layout.size;
    if expected.len() != actual.len() {
        return Some(format!(" has {} elements, expected {count}", actual.len() / layout.size));
    }
    let per_field = layout
        .fields
        .iter()
        .map(|field| (field, Column { field, stride: layout.size }.mismatches(expected, actual, tolerance)));
    let wrong: Vec<_> = per_field.filter_map(|(field, found)| Some((found?, field))).collect();
    let &((first, _), field) = wrong.iter().min_by_key(|((first, _), _)| *first)?;
    let total: usize = wrong.iter().map(|((_, count), _)| count).sum();
    let value = |bytes: &[u8]| show(field.scalar, &bytes[first * layout.size..][field.bytes.clone()]);
    let values = count * layout.fields.len();
    Some(format!(
        "[{first}]{} is {}, expected {}; {total} of {values} values differ",
        field.path,
        value(actual),
        value(expected)
    ))
}

/// Whether there are floats and every one is NaN or infinite, so that agreeing with them proves nothing.
#[cfg(feature = "tuning")]
pub fn holds_no_number(layout: &Layout, bytes: &[u8]) -> bool {
    let is_void = |field: &Field, element: &[u8]| {
        float(field.scalar, &element[field.bytes.clone()]).is_some_and(|value| !value.is_finite())
    };
    !bytes.is_empty()
        && bytes.chunks_exact(layout.size).all(|element| layout.fields.iter().all(|field| is_void(field, element)))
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

/// One field of every element.
struct Column<'a> {
    field: &'a Field,
    stride: usize,
}

impl Column<'_> {
    /// The first index that disagrees, and how many do.
    fn mismatches(&self, expected: &[u8], actual: &[u8], tolerance: Leeway) -> Option<(usize, usize)> {
        // One arm for each type, so that the loop is compiled for it.
        let decoded = |scalar| move |bytes: &[u8]| float(scalar, bytes).unwrap_or(f64::NAN);
        match self.field.scalar {
            Scalar::Signed | Scalar::Unsigned => self.count(expected, actual, |expected, actual| expected == actual),
            Scalar::Bool => self.count(expected, actual, |expected, actual| (expected[0] == 0) == (actual[0] == 0)),
            Scalar::F16 => self.floats(expected, actual, tolerance, decoded(Scalar::F16)),
            Scalar::Bf16 => self.floats(expected, actual, tolerance, decoded(Scalar::Bf16)),
            Scalar::F32 => self.floats(expected, actual, tolerance, |bytes| f32::from_ne_bytes(array(bytes)).into()),
            Scalar::F64 => self.floats(expected, actual, tolerance, |bytes| f64::from_ne_bytes(array(bytes))),
        }
    }

    fn floats(
        &self,
        expected: &[u8],
        actual: &[u8],
        given: Leeway,
        decode: impl Fn(&[u8]) -> f64,
    ) -> Option<(usize, usize)> {
        let (relative, absolute, scale) = match given {
            Leeway::Given(Tolerance { relative, absolute }) => (relative, absolute, 0.0),
            Leeway::Usual(least) => {
                (usual_tolerance(self.field.scalar).max(least), 0.0, self.typical_size(expected, &decode))
            }
        };
        self.count(expected, actual, |expected, actual| {
            let (expected, actual) = (decode(expected), decode(actual));
            let close =
                expected.is_finite() && (actual - expected).abs() <= relative * expected.abs().max(scale) + absolute;
            close || expected == actual || (expected.is_nan() && actual.is_nan())
        })
    }

    /// The median magnitude, which a few huge sentinels cannot inflate.
    fn typical_size(&self, bytes: &[u8], decode: impl Fn(&[u8]) -> f64) -> f64 {
        // An odd step does not keep landing in one column of a matrix.
        let step = (bytes.len() / self.stride / SCALE_SAMPLES) | 1;
        let sizes = self.values(bytes).step_by(step).map(|bytes| decode(bytes).abs());
        let mut sizes: Vec<_> = sizes.filter(|size| size.is_normal()).collect();
        sizes.sort_unstable_by(f64::total_cmp);
        sizes.get(sizes.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
    }

    fn count(&self, expected: &[u8], actual: &[u8], agree: impl Fn(&[u8], &[u8]) -> bool) -> Option<(usize, usize)> {
        let mut pairs = self.values(expected).zip(self.values(actual));
        let first = pairs.position(|(expected, actual)| !agree(expected, actual))?;
        Some((first, 1 + pairs.filter(|(expected, actual)| !agree(expected, actual)).count()))
    }

    fn values<'b>(&self, bytes: &'b [u8]) -> impl Iterator<Item = &'b [u8]> + use<'b> {
        let (start, end) = (self.field.bytes.start, self.field.bytes.end);
        bytes.chunks_exact(self.stride).map(move |element| &element[start..end])
    }
}

fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or([0; N])
}

pub(super) fn float(scalar: Scalar, bytes: &[u8]) -> Option<f64> {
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
        .flat_map(|element| layout.fields.iter().map(|field| number(field.scalar, &element[field.bytes.clone()])))
        .collect()
}

/// The bits, and how many more there is room for.
fn widened(bytes: &[u8]) -> (u128, usize) {
    let mut wide = [0; 16];
    let start = if cfg!(target_endian = "big") { 16 - bytes.len() } else { 0 };
    wide[start..][..bytes.len()].copy_from_slice(bytes);
    (u128::from_ne_bytes(wide), 128 - 8 * bytes.len())
}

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
    use crate::Element;
    use crate::tuner::element::to_bytes;

    fn differ<T: Element>(expected: &[T], actual: &[T]) -> Option<String> {
        difference(&Layout::of::<T>(), &to_bytes(expected), &to_bytes(actual), Leeway::Usual(0.0))
    }

    #[test]
    fn the_tolerance_follows_the_scale() {
        for scale in [1e-30f32, 1.0, 1e30] {
            let expected = [scale, -2.0 * scale, 1e-6 * scale];
            assert_eq!(differ(&expected, &[1.00001 * scale, -2.0 * scale, 0.0]), None);
            assert!(differ(&expected, &[1.001 * scale, -2.0 * scale, 0.0]).is_some());
            assert!(differ(&expected, &[0.0; 3]).is_some());
        }
        assert!(differ(&[1.0f64], &[1.0000001]).is_some(), "single precision is not good enough for f64");
    }

    #[test]
    fn a_sentinel_hides_nothing() {
        assert!(differ(&[f32::MAX, 1.0, 2.0], &[f32::MAX, 1.0, 3.0]).is_some());
        assert!(differ(&[f32::MAX, 1.0], &[f32::MAX, 2.0]).is_some());
    }

    #[test]
    fn nan_and_infinity_agree_only_with_themselves() {
        assert_eq!(differ(&[f32::NAN, f32::INFINITY], &[-f32::NAN, f32::INFINITY]), None);
        assert!(differ(&[f32::INFINITY], &[1.0]).is_some());
        assert!(differ(&[f32::INFINITY], &[f32::NEG_INFINITY]).is_some());
        assert_eq!(differ(&[1.0f32, 2.0], &[1.0, f32::NAN]).unwrap(), "[1] is NaN, expected 2.0; 1 of 2 values differ");
    }

    #[test]
    fn integers_are_exact() {
        assert_eq!(differ(&[[0i16, -5]], &[[0, -4]]).unwrap(), "[0][1] is -4, expected -5; 1 of 2 values differ");
        assert!(differ(&[u64::MAX], &[u64::MAX - 1]).unwrap().contains("18446744073709551614"));
        assert_eq!(differ(&[1u8, 2], &[1]).unwrap(), " has 1 elements, expected 2");
    }
}
