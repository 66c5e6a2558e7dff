! Nests under the program's own directives, inside its parallel regions, and over threadprivate data.
! flags: -fopenmp
module team
  implicit none
  integer, parameter :: n = 70
  real(8) :: gain, work(n,n), row(n)
  common /scratch/ row
  !$omp threadprivate(gain, work, /scratch/)
contains
  subroutine shared_product(a, b, c, hits)
    real(8), intent(in) :: a(n,n), b(n,n)
    real(8), intent(inout) :: c(n,n)
    integer, intent(out) :: hits
    integer :: i, j, k
    hits = 0
    !$omp parallel do private(i, k) reduction(+:hits)
    do j = 1, n
      do k = 1, n
        do i = 1, n
          c(i,j) = c(i,j) + a(i,k)*b(k,j)
        end do
      end do
      hits = hits + count(c(:,j) > 17)
    end do
    !$omp parallel workshare
    c = c - 0.5d0*transpose(a)
    !$omp end parallel workshare
  end subroutine shared_product

  ! Our threads must use the caller's copies.
  subroutine own_copies(a)
    real(8), intent(in) :: a(n,n)
    integer :: i, j
    do j = 1, n ! fast:
      do i = 1, n
        work(i,j) = gain*a(j,i) + row(i)
      end do
    end do
  end subroutine own_copies
end module team

program existing_openmp
  use team
  implicit none
  real(8) :: a(n,n), b(n,n), c(n,n), corners(2,0:3)
  integer :: hits, task
  call random_init(.true., .true.)
  call random_number(a)
  call random_number(b)
  c = 0
  call shared_product(a, b, c, hits)
  print '(z0)', hits, c
  gain = 3
  row = b(:,1)
  call own_copies(a)
  print '(z0)', work
  !$omp parallel do num_threads(4) schedule(static, 1)
  do task = 0, 3
    gain = task
    row = b(:,task + 1)
    call own_copies(a)
    corners(:,task) = [work(1,1), work(n,n)]
  end do
  print '(z0)', corners
end program existing_openmp
