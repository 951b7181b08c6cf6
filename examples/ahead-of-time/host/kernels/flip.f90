! b = transpose(a), one tile at a time.
subroutine flip(b, a, n) bind(C)
  use iso_c_binding
  implicit none
  integer(c_int), value :: n
  real(c_float), intent(out) :: b(n, n)
  real(c_float), intent(in) :: a(n, n)
  integer :: top, left, bottom, right
  do left = 1, n, TILE
    do top = 1, n, TILE
      bottom = min(top + TILE - 1, n)
      right = min(left + TILE - 1, n)
      b(left:right, top:bottom) = transpose(a(top:bottom, left:right))
    end do
  end do
end subroutine
