//! The site. Its defines repeat its key, so the kernel is compiled for each shape.

use crate::gpu::{Buffer, Queue, launch, len};
use portable::{demand, int};

/// The most shared memory that a CUDA kernel may declare.
const STATIC_SHARED_BYTES: usize = 48 << 10;
/// As in the kernel.
const IN_TURN: usize = 16;

/// `c[i] += a[i] b[i]` for `count` products, each `m` by `k` times `k` by `n`. The kernel explains the algorithms.
#[ktune::tunable(
    device = queue,
    kernels(smm = "../kernels/smm.cl"),
    params(
        ALGORITHM = ["DIRECT", "THREAD", "STAGED", "PANELS", "VECTORS"],
        BLOCK = [128, 32, 64, 256] if ALGORITHM != "VECTORS",
        STRIP = [1, 2, 4, 8] if ALGORITHM == "DIRECT",
        TILE_M = [1, 2, 3, 4, 6] if matches!(ALGORITHM, "STAGED" | "PANELS" | "VECTORS"),
        TILE_N = [1, 2, 3, 4] if matches!(ALGORITHM, "STAGED" | "PANELS" | "VECTORS"),
        PANEL = [4, 8] if ALGORITHM == "PANELS",
        LANES = [2, 4, 8] if ALGORITHM == "VECTORS",
    ),
    require(match ALGORITHM {
        "DIRECT" => STRIP <= m.max(1),
        _ if [m, n, k].iter().any(|size| !(1..=1024).contains(size)) => false,
        "THREAD" => m * n <= 36,
        "VECTORS" => DEVICE.warp_size == 1 && TILE_M <= m && LANES <= n && (TILE_N - 1) * LANES < n,
        _ if TILE_M > m || TILE_N > n || items(m, n, TILE_M, TILE_N) > BLOCK => false,
        "STAGED" => BLOCK / items(m, n, TILE_M, TILE_N) * (m + n) * k * 8 <= DEVICE.shared_bytes.min(STATIC_SHARED_BYTES),
        _ => 2 * items(m, n, TILE_M, TILE_N) > BLOCK && PANEL < k && (m + n) * PANEL * 8 <= 32 << 10,
    }),
    key(m, n, k),
    defines(T = "double", M = m, N = n, K = k),
    // How many of a group's items have work.
    features((BLOCK / (m.div_ceil(TILE_M) * n.div_ceil(TILE_N))).floor() * m.div_ceil(TILE_M) * n.div_ceil(TILE_N) / BLOCK),
)]
pub fn smm(
    queue: &Queue,
    [m, n, k]: [usize; 3],
    count: usize,
    [a, b]: [&Buffer<f64>; 2],
    c: &mut Buffer<f64>,
) -> ktune::Result {
    for (length, rows, columns) in [(len(a)?, m, k), (len(b)?, k, n), (len(c)?, m, n)] {
        demand(length, count, int(rows.saturating_mul(columns))? as usize)?;
    }
    let groups = match ALGORITHM {
        _ if m * n * k == 0 => 0,
        "DIRECT" => (count * m.div_ceil(STRIP) * n).div_ceil(BLOCK),
        "THREAD" => count.div_ceil(BLOCK),
        "STAGED" => count.div_ceil(BLOCK / items(m, n, TILE_M, TILE_N)),
        "VECTORS" => count.div_ceil(IN_TURN),
        _ => count,
    };
    let block = if ALGORITHM == "VECTORS" { 1 } else { BLOCK };
    // SAFETY: the arguments match the kernel's, and it stays inside the shapes checked above.
    unsafe { launch!(queue, smm, groups, [block, 1], &int(count)?, a, b, c) };
    Ok(())
}

/// The items that one product needs.
fn items(m: usize, n: usize, tile_m: usize, tile_n: usize) -> usize {
    m.div_ceil(tile_m) * n.div_ceil(tile_n)
}
