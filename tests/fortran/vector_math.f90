! gfortran calls glibc's vector exp, which rounds otherwise than the scalar one. Its loop must keep those bits.
! flags: -O3
module vector_math
  implicit none
contains
  subroutine decay(m, n, a, b)
    integer, intent(in) :: m, n
    real(8), intent(in) :: a(m,n)
    real(8), intent(out) :: b(m,n)
    integer :: i, j
    do j = 1, n ! left: vector form of `exp`
      do i = 1, m
        b(i,j) = exp(a(i,j))
      end do
    end do
  end subroutine decay

  subroutine mirror(n, a, b)
    integer, intent(in) :: n
    real(8), intent(in) :: a(n,n)
    real(8), intent(inout) :: b(n,n)
    integer :: i, j
    do j = 1, n ! fast:
      do i = 1, n
        b(i,j) = b(i,j) + a(j,i)
      end do
    end do
  end subroutine mirror
end module vector_math

program bits_of_vector_math
  use vector_math
  implicit none
  integer, parameter :: n = 67
  real(8) :: a(n,n), b(n,n)
  real(8), volatile :: one
  integer :: i, j, differing
  call random_init(.true., .true.)
  call random_number(a)
  call decay(n, n, a, b)
  differing = 0
  do j = 1, n
    do i = 1, n
      one = a(i,j)
      if (transfer(exp(one), 0_8) /= transfer(b(i,j), 0_8)) differing = differing + 1
    end do
  end do
  print '(z0)', differing, b
  call mirror(n, a, b)
  print '(z0)', b
end program bits_of_vector_math
