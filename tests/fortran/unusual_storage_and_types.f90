! Storage, types and bounds that the generated programs lack.
! flags: -fcray-pointer
module unusual
  implicit none
  integer, parameter :: n = 40
  type :: base
    real(8) :: level
  end type base
  type, extends(base) :: wider
    real(8) :: extra
  end type wider
  type :: column
    real(8), pointer :: values(:)
  end type column
  real(4) :: floats(n,n)
  integer :: bits(n,n)
  equivalence (floats, bits)
contains
  ! The elements are as far apart as their dynamic type says.
  subroutine polymorphic(items, a)
    class(base), intent(inout) :: items(:,:)
    real(8), intent(in) :: a(n,n)
    integer :: i, j
    do j = 1, n
      do i = 1, n
        items(i,j)%level = items(i,j)%level/2 + a(j,i)
      end do
    end do
  end subroutine polymorphic

  subroutine through_span(p, a)
    real(8), pointer, intent(in) :: p(:,:)
    real(8), intent(in) :: a(n,n)
    integer :: i, j
    do j = 1, n ! original: not contiguous
      do i = 1, n
        p(i,j) = p(i,j)/2 + a(j,i)
      end do
    end do
  end subroutine through_span

  subroutine repeated_columns(columns, a)
    type(column), intent(in) :: columns(n)
    real(8), intent(in) :: a(n,n)
    integer :: i, j
    do j = 1, n
      do i = 1, n
        columns(j)%values(i) = columns(j)%values(i)/2 + a(j,i)
      end do
    end do
  end subroutine repeated_columns

  subroutine punned()
    integer :: i, j
    do j = 2, n ! original: may overlap
      do i = 1, n
        floats(i,j) = floats(i,j) + iand(bits(i,j-1), 255)
        bits(i,j) = ieor(bits(i,j), 5)
      end do
    end do
  end subroutine punned

  subroutine cray(from, to)
    integer(8), intent(in) :: from, to
    real(8) :: x(n,n-1), y(n,n-1)
    pointer (at_x, x), (at_y, y)
    integer :: i, j
    at_x = from
    at_y = to
    do j = 1, n - 1
      do i = 1, n
        y(i,j) = y(i,j)/2 + x(i,j)
      end do
    end do
  end subroutine cray

  subroutine near_limits(first, last, step, a)
    integer, intent(in) :: first, last, step
    real(8), intent(inout) :: a(n,n)
    integer :: i, j, k
    do j = 1, n ! fast:
      k = 0
      do i = first, last, step
        k = k + 1
        a(k,j) = a(k,j) + i
      end do
    end do
  end subroutine near_limits

  subroutine far_bounds(first, a)
    integer, intent(in) :: first
    real(8), intent(inout) :: a(first:first+n-1, first:first+n-1)
    integer :: i, j
    do j = first, first + n - 1 ! fast:
      do i = first, first + n - 1
        a(i,j) = a(i,j)/2 + (i - j)
      end do
    end do
  end subroutine far_bounds

  subroutine letters(text, a)
    character(3), intent(inout) :: text(n,n)
    real(8), intent(in) :: a(n,n)
    integer :: i, j
    do j = 1, n ! fast:
      do i = 1, n
        text(i,j)(2:2) = achar(iachar(text(i,j)(1:1)) + int(a(i,j)*7))
        if (text(i,j)(2:2) > 'd') text(i,j)(3:3) = 'z'
      end do
    end do
  end subroutine letters

  subroutine wide(a)
    real(8), intent(inout) :: a(n,n)
    integer :: i, j
    do j = 1, n
      do i = 1, n
        a(i,j) = real((real(a(i,j), 16) + 1d15) - 1d15, 8) + real(int(i, 16)*huge(0_8)/huge(0_8), 8)
      end do
    end do
  end subroutine wide

  subroutine remembering(a, weights)
    real(8), intent(inout) :: a(n,n)
    real(8), intent(in), optional :: weights(:,:)
    real(8), save :: last = 0
    integer :: i, j
    a(1,1) = last
    do j = 1, n ! fast:
      do i = 1, n
        last = a(i,j)/3
        if (present(weights)) last = last*weights(i,j)
        a(i,j) = last + 1
      end do
    end do
  end subroutine remembering

  subroutine parts(z, a)
    complex(8), intent(inout) :: z(n,n)
    real(8), intent(in) :: a(n,n)
    integer :: i, j
    do j = 2, n ! fast:
      do i = 1, n
        z(i,j)%re = z(i,j-1)%im + a(i,j)
        z(i,j) = conjg(z(i,j))
        z(i,j)%im = z(i,j)%re - z(i,j)%im
      end do
    end do
  end subroutine parts
end module unusual

program unusual_storage_and_types
  use unusual
  implicit none
  real(8), target :: a(n,n), b(n,n)
  real(8), pointer :: p(:,:)
  type(wider), target :: items(n,n)
  type(column) :: columns(n)
  character(3) :: text(n,n)
  complex(8) :: z(n,n)
  integer :: j
  call random_init(.true., .true.)
  call random_number(a)
  call random_number(b)
  call random_number(floats)
  items = wider(1d0, 2d0)
  call polymorphic(items, a)
  p => items%extra
  call through_span(p, a)
  p => b
  call through_span(p, a)
  print *, items, b
  do j = 1, n
    columns(j)%values => b(:, 1 + mod(j, 7))
  end do
  call repeated_columns(columns, a)
  call punned()
  print *, b, bits
  call cray(loc(a), loc(b))
  call cray(loc(b), loc(b(2,1)))
  print *, b
  call near_limits(-2000000000, 2000000000, 110000000, b)
  call near_limits(2000000000, -2000000000, -110000000, b)
  call near_limits(huge(0) - n, huge(0) - 1, 1, b)
  print *, b
  call far_bounds(huge(0) - n, b)
  call far_bounds(-huge(0), b)
  text = 'abc'
  call letters(text, a)
  call wide(a)
  print *, b, text, a
  call remembering(a)
  call remembering(a, b)
  z = (1d0, 2d0)
  call parts(z, a)
  print *, a, z
end program unusual_storage_and_types
