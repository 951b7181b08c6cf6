module flips
  implicit none
contains
  ! b = transpose(a), one tile at a time.
  subroutine flip(b, a)
    real(8), intent(out) :: b(:, :)
    real(8), intent(in) :: a(:, :)
    integer :: top, left, row, column
    do left = 1, size(a, 2), TILE_COLUMNS
      do top = 1, size(a, 1), TILE_ROWS
        do row = top, min(top + TILE_ROWS - 1, size(a, 1))
          do column = left, min(left + TILE_COLUMNS - 1, size(a, 2))
            b(column, row) = a(row, column)
          end do
        end do
      end do
    end do
  end subroutine
end module
