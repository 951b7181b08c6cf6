//! Runs a user's comparison on each chunk of an output, with all the cores.

use crate::element::{Element, from_bytes};
use crate::error::Result;

/// A thread of its own is worth starting for about this many bytes.
const MIN_BYTES_FOR_A_THREAD: usize = 1 << 18;
/// A thread decodes about this many bytes at a time, so that they stay in its cache.
const BYTES_AT_A_TIME: usize = 1 << 16;

/// Fails with the error of the first chunk of `len` elements that `judge` finds wrong.
pub fn judge_chunks<T: Element>(
    expected: &[u8],
    actual: &[u8],
    len: usize,
    judge: &(impl Fn(&[T], &[T]) -> Result + Sync),
) -> Result {
    let size = size_of::<T>().max(1);
    let count = expected.len() / size;
    if actual.len() != expected.len() {
        let actual_count = actual.len() / size;
        return Err(format!("the output has {actual_count} values, and not {count}").into());
    }
    let len = len.clamp(1, count.max(1));
    let whole_chunks = |bytes: usize| bytes.next_multiple_of(len * size);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let share = whole_chunks(expected.len().div_ceil(cores).max(MIN_BYTES_FOR_A_THREAD));
    let step = whole_chunks(BYTES_AT_A_TIME);

    let first_wrong_from = |start: usize| {
        let end = expected.len().min(start + share);
        for from in (start..end).step_by(step) {
            let decode = |bytes: &[u8]| from_bytes::<T>(&bytes[from..end.min(from + step)]);
            let (expected, actual) = (decode(expected), decode(actual));
            for (index, pair) in expected.chunks(len).zip(actual.chunks(len)).enumerate() {
                if let Err(error) = judge(pair.0, pair.1) {
                    let position = from / size + index * len;
                    return Some(format!("in the chunk at output[{position}]: {error}"));
                }
            }
        }
        None
    };
    let first_wrong = std::thread::scope(|scope| {
        let later_starts = (share..expected.len()).step_by(share);
        let threads =
            Vec::from_iter(later_starts.map(|it| scope.spawn(move || first_wrong_from(it))));
        let mut first_wrong = first_wrong_from(0);
        for thread in threads {
            let wrong = thread.join();
            first_wrong = first_wrong.or(wrong.unwrap_or_else(|it| std::panic::resume_unwind(it)));
        }
        first_wrong
    });
    first_wrong.map_or(Ok(()), |message| Err(message.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::to_bytes;
    use std::sync::Mutex;

    fn equal(expected: &[u32], actual: &[u32]) -> Result {
        (expected == actual).then_some(()).ok_or("other".into())
    }

    #[test]
    fn each_chunk_is_judged_once_and_whole() {
        for (count, len) in [
            (0, 4),
            (5, 9),
            (300_007, 1000),
            (300_007, 70_001),
            (9, usize::MAX),
        ] {
            let values = Vec::from_iter(0..count);
            let seen = Mutex::new(Vec::new());
            let record = |_: &[u32], actual: &[u32]| {
                seen.lock().unwrap().push(actual.to_vec());
                Ok(())
            };
            judge_chunks(&to_bytes(&values), &to_bytes(&values), len, &record).unwrap();
            let mut seen = seen.into_inner().unwrap();
            seen.sort();
            assert!(seen.iter().eq(values.chunks(len)), "{count} by {len}");
        }
    }

    #[test]
    fn the_first_wrong_chunk_is_named_whichever_thread_has_it() {
        let expected = vec![0u32; 400_000];
        let mut actual = expected.clone();
        for (wrong, chunk) in [(399_999, 399_000), (200_500, 200_000), (7, 0)] {
            actual[wrong] = 1;
            let error = judge_chunks(&to_bytes(&expected), &to_bytes(&actual), 1000, &equal);
            let message = format!("in the chunk at output[{chunk}]: other");
            assert_eq!(error.unwrap_err().to_string(), message);
        }
        let shorter = judge_chunks(&to_bytes(&expected), &to_bytes(&expected[1..]), 1, &equal);
        assert!(shorter.unwrap_err().to_string().contains("399999 values"));
    }
}
