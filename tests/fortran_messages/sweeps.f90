module sweeps
contains
  subroutine relax(u, v, n, steps)
    integer :: n, steps, t, i, j
    real(8) :: u(0:n+1,0:n+1), v(0:n+1,0:n+1)
    do t = 1, steps
      do j = 1, n
        do i = 1, n
          v(i,j) = (u(i-1,j) + u(i+1,j) + u(i,j-1) + u(i,j+1)) / 4 + i
        end do
      end do
      u(1:n,1:n) = v(1:n,1:n) / 3
    end do
  end subroutine
end module

program main
  use sweeps
  real(8), allocatable :: u(:,:), v(:,:)
  n = 60 + command_argument_count()
  allocate(u(0:n+1,0:n+1), v(0:n+1,0:n+1), source=1d0)
  call relax(u, v, n, 5)
  print '(2z17)', u(5,7), u(n,n)
end
