! Arrays with different names that share storage, through EQUIVALENCE, through
! pointers, and through dummy arguments with the TARGET attribute.
module shared_storage
  implicit none
  integer, parameter :: n = 400
  double precision :: pool(n*n + n + 1), old(n,n), new(n,n), gain
  equivalence (pool(1), old(1,1)), (pool(n + 2), new(1,1)), (pool(n*n/2), gain)
contains
  subroutine blend()
    integer :: i, j
    do j = 1, n ! original: new and old may overlap
      do i = 1, n
        new(i,j) = 0.75d0*old(i,j) + 0.25d0*new(i,j)
      end do
    end do
  end subroutine blend

  subroutine amplify()
    integer :: i, j
    do j = 1, n ! fast: vectorize
      do i = 1, n
        old(i,j) = old(i,j)*gain + 0.125d0
      end do
    end do
  end subroutine amplify

  subroutine average(src, dst, weight)
    double precision, pointer, intent(in) :: src(:,:), dst(:,:), weight
    integer :: i, j
    do j = 1, size(dst, 2) ! original: weight and dst may overlap
      do i = 1, size(dst, 1)
        dst(i,j) = 0.5d0*(dst(i,j) + src(i,j)) + 0.01d0*weight
      end do
    end do
  end subroutine average

  subroutine add_transpose(x, y)
    double precision, target :: x(:,:), y(:,:)
    integer :: i, j
    do j = 1, size(y, 2) ! fast: tile vectorize
      do i = 1, size(y, 1)
        y(i,j) = 0.5d0*y(i,j) + 0.25d0*x(j,i)
      end do
    end do
  end subroutine add_transpose
end module shared_storage

program equivalence_and_pointer_overlap
  use shared_storage
  implicit none
  double precision, allocatable, target :: field(:,:), other(:,:)
  double precision, target :: apart
  double precision, pointer :: p(:,:), q(:,:), w
  integer :: i
  do i = 1, size(pool)
    pool(i) = mod(37*i, 1009)/500d0
  end do
  field = reshape(pool, [n, n])
  other = transpose(field)
  call blend()
  call show('blend', pool)
  call amplify()
  call show('amplify', pool)

  apart = 2
  w => apart
  p => other
  q => field
  call average(p, q, w)
  call show('apart', [field])
  p => field(1:n-1, 1:n-1)
  q => field(2:n, 2:n)
  call average(p, q, w)
  call show('shifted', [field])
  p => field(n:1:-1, n:1:-1)
  q => field
  call average(p, q, w)
  call show('reversed', [field])
  p => other
  w => field(17, n/2)
  call average(p, q, w)
  call show('weight', [field])
  call add_transpose(other, field)
  call show('two targets', [field])
  call add_transpose(field, field)
  call show('one target', [field])
contains
  subroutine show(label, values)
    character(len=*), intent(in) :: label
    double precision, intent(in) :: values(:)
    integer(8), parameter :: prime = 1000000000039_8
    integer(8) :: hash
    integer :: at
    hash = 0
    do at = 1, size(values)
      hash = modulo(hash*48271 + modulo(transfer(values(at), hash), prime), prime)
    end do
    write (*, '(a,1x,i0,1x,i0)') label, size(values), hash
  end subroutine show
end program equivalence_and_pointer_overlap
