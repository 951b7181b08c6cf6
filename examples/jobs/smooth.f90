subroutine smooth(after, before, n)
  integer :: n, i
  real :: after(n), before(n)
  !$tuner start smooth
  !$acc parallel loop vector_length(LANES)
  do i = 2, n - 1
    after(i) = (before(i - 1) + 2 * before(i) + before(i + 1)) / 4
  end do
  !$tuner stop
end subroutine
