! Calls a generated kernel at several sizes, fills its arrays, and prints digests of them.
module harness_state
  implicit none
  ! For each call: n, m, steps, step, and how far apart the arrays that share storage begin. At -1 they do not overlap.
  integer, parameter :: calls(5,9) = reshape([ &
    70,67,3,1,-1,  0,5,2,1,-1,  6,0,0,2,-1,  1,1,1,-1,0,  17,33,2,2,1,  33,16,4,-1,-1,  64,9,1,3,0,  -2,4,1,-2,3, &
    23,23,2,1,24], [5,9])
  integer :: nth
  logical :: takes_nans
  integer(8) :: state = 1
contains
  integer function draw(limit)
    integer, intent(in) :: limit
    state = mod(state*48271, 2147483647_8)
    draw = int(mod(state, int(limit, 8)))
  end function draw

  ! Every third call has many ties, and zeros. One of those may have NaNs and infinities too.
  real(8) function number()
    real(8), parameter :: special(4) = transfer([ishft(4095_8, 51), ishft(2047_8, 52), ishft(4095_8, 52), ibset(0_8, 63)], [0d0])
    number = (draw(4001) - 1999.5d0)/997
    if (mod(nth, 3) == 0) number = (draw(9) - 4)/2d0
    if (nth == 6 .and. takes_nans) then
      if (draw(12) == 0) number = special(1 + draw(4))
    end if
  end function number
end module harness_state

program harness
  use harness_state
  implicit none
  external try_kernel
  do nth = 1, size(calls, 2)
    call try_kernel()
  end do
end program harness

subroutine choose(most, nans, n, m, steps, step, gap)
  use harness_state
  implicit none
  integer, intent(in) :: most
  logical, intent(in) :: nans
  integer, intent(out) :: n, m, steps, step, gap
  takes_nans = nans
  n = min(calls(1,nth), most)
  m = min(calls(2,nth), most - 1)
  steps = calls(3,nth)
  step = calls(4,nth)
  gap = calls(5,nth)
end subroutine choose

! The words of the array have `bytes` each. They are (r)eal, (i)nteger, (l)ogical, or (s)ubscripts up to `top`.
subroutine fill(array, class, bytes, top)
  use harness_state
  use iso_c_binding, only: c_f_pointer, c_loc
  implicit none
  type(*), target :: array(..)
  character, intent(in) :: class
  integer, intent(in) :: bytes, top
  integer(1), pointer :: raw(:,:)
  integer :: at
  call c_f_pointer(c_loc(array), raw, [bytes, int(sizeof(array))/bytes])
  do at = 1, size(raw, 2)
    if (class == 'r' .and. bytes == 8) then
      raw(:,at) = transfer(number(), raw, 8)
    else if (class == 'r') then
      raw(:,at) = transfer(real(number()), raw, 4)
    else if (class == 'i') then
      raw(:,at) = transfer(draw(81) - 40_8, raw, bytes)
    else if (class == 'l') then
      raw(:,at) = transfer(draw(2) + 0_8, raw, bytes)
    else
      raw(:,at) = transfer(draw(top) + 1_8, raw, bytes)
    end if
  end do
end subroutine fill

! All NaNs count as one.
subroutine show(label, array, class, bytes)
  use harness_state
  use iso_c_binding, only: c_f_pointer, c_loc
  implicit none
  character(*), intent(in) :: label
  type(*), target :: array(..)
  character, intent(in) :: class
  integer, intent(in) :: bytes
  integer(1), pointer :: raw(:,:)
  integer(8) :: digest
  integer :: at, byte
  call c_f_pointer(c_loc(array), raw, [bytes, int(sizeof(array))/bytes])
  digest = 0
  do at = 1, size(raw, 2)
    digest = mod(digest*48271 + 1, 1000000000039_8)
    if (class == 'r' .and. bytes == 8) then
      if (isnan(transfer(raw(:,at), 0d0))) cycle
    else if (class == 'r') then
      if (isnan(transfer(raw(:,at), 0.0))) cycle
    end if
    do byte = 1, bytes
      digest = digest*3 + raw(byte,at)
    end do
    digest = mod(digest, 1000000000039_8)
  end do
  print '(a,i0,1x,a,1x,i0)', 'call ', nth, label, digest
end subroutine show
