$description
!
! Fortran 2008, with no dependency. The routines are pure.
! Functions and members are numbered from 1. Outside the domain every result is NaN.
module ${prefix}_ensemble
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use, intrinsic :: ieee_arithmetic, only: ieee_is_finite, ieee_quiet_nan, ieee_value
  implicit none
  private
  public :: ${prefix}_member, ${prefix}_members
  public :: ${prefix}_predict, ${prefix}_central
  public :: ${prefix}_error

  integer, parameter, public :: ${prefix}_input_count = $inputs
  integer, parameter, public :: ${prefix}_function_count = $functions
  integer, parameter, public :: ${prefix}_member_count = $members

  integer, parameter :: nrows = $rows, nmembers = $members, networks = $networks
  integer, parameter :: widest = $widest, most_planes = $most_planes, form_size = $form_size
  logical, parameter :: mixed = $mixed == 1
  ! 0 is replicas, 1 a symmetric Hessian set, 2 a paired one.
  integer, parameter :: error_kind = $kind
  real(dp), parameter :: error_scale = $error_scale
  ! A function's form has these entries, and then the size of each layer from the features on.
  integer, parameter :: activation = 1, link = 2, layers = 3, planes = 4
  integer, parameter :: first_plane = 5, first_weight = 6, weights = 7, sizes = 8

  ! What all the networks of one function share at one point.
  type :: place
    integer :: form(form_size)
    real(dp) :: factor, feature(widest), beyond(most_planes)
  end type place

  integer :: forms($functions * form_size)
  ! The mixing matrix if there is one, then each function's planes and its networks' weights.
  real(dp) :: numbers($count)
$forms
$numbers

contains

  pure real(dp) function activate(which, z)
    integer, intent(in) :: which
    real(dp), intent(in) :: z
    real(dp) :: tame, small
    tame = min(max(z, -700.0_dp), 700.0_dp)
    select case (which)
    case (1)
      activate = tanh(z)
    case (2)
      activate = 1 / (1 + exp(-tame))
    case (3) ! log(1 + exp(z)), to full precision for any z
      small = exp(-abs(tame))
      activate = max(z, 0.0_dp) + 2 * atanh(small / (2 + small))
    case (4)
      activate = sin(z)
    case (5)
      activate = exp(-min(abs(z), 10.0_dp)**2)
    case (6)
      activate = exp(tame)
    case (7)
      activate = sinh(tame)
    case default
      activate = z
    end select
  end function activate

  ! The weights follow position `before`, and a bias follows them.
  pure real(dp) function weighted_sum(before, nodes)
    integer, intent(in) :: before
    real(dp), intent(in) :: nodes(:)
    integer :: last
    last = before + size(nodes)
    weighted_sum = numbers(last + 1) + dot_product(numbers(before + 1:last), nodes)
  end function weighted_sum

  pure subroutine locate(function, x, point, defined)
    integer, intent(in) :: function
    real(dp), intent(in) :: x(:)
    type(place), intent(out) :: point
    logical, intent(out) :: defined
    real(dp) :: feature(widest), factor, past
    integer :: i, count
    defined = .false.
    factor = 0
    feature = 0
    point = place(0, factor, feature, 0)
    if (function < 1 .or. function > $functions .or. size(x) /= $inputs) return
    if (.not. all(ieee_is_finite(x))) return
$statements
    point = place(forms((function - 1) * form_size + 1:function * form_size), factor, feature, 0)
    count = point%form(sizes)
    do i = 1, point%form(planes)
      past = weighted_sum(point%form(first_plane) + (i - 1) * (count + 2), feature(:count))
      past = past - past * numbers(point%form(first_plane) + i * (count + 2)) * past
      if (past > 0) point%beyond(i) = past * past / (past + 1)
    end do
    defined = .true.
  end subroutine locate

  pure real(dp) function network(point, index)
    type(place), intent(in) :: point
    integer, intent(in) :: index
    real(dp) :: below(widest), above(widest), total
    integer :: before, layer, unit, count
    before = point%form(first_weight) + (index - 1) * point%form(weights)
    below = point%feature
    above = 0
    count = point%form(sizes)
    do layer = 1, point%form(layers)
      do unit = 1, point%form(sizes + layer)
        above(unit) = activate(point%form(activation), weighted_sum(before, below(:count)))
        before = before + count + 1
      end do
      below = above
      count = point%form(sizes + layer)
    end do
    total = weighted_sum(before, below(:count))
    before = before + count + 1
    count = point%form(planes)
    total = total + dot_product(numbers(before + 1:before + count), point%beyond(:count))
    network = point%factor * activate(point%form(link), total)
  end function network

  ! Replicas are the rows. A Hessian set has its centre in row 1, and then its members.
  pure subroutine fill_rows(function, inputs, skipped, rows)
    integer, intent(in) :: function, skipped
    real(dp), intent(in) :: inputs(:)
    real(dp), intent(out) :: rows(:)
    type(place) :: point
    logical :: defined
    integer :: k, before
    call locate(function, inputs, point, defined)
    if (.not. defined) then
      rows = ieee_value(0.0_dp, ieee_quiet_nan)
    else if (mixed) then
      rows = 0
      do k = 1, networks
        before = (k - 1) * nrows + skipped
        rows = rows + numbers(before + 1:before + size(rows)) * network(point, k)
      end do
    else
      do k = 1, size(rows)
        rows(k) = network(point, skipped + k)
      end do
    end if
  end subroutine fill_rows

  ! All the members, without the centre.
  pure function ${prefix}_members(function, inputs) result(members)
    integer, intent(in) :: function
    real(dp), intent(in) :: inputs(:)
    real(dp) :: members(nmembers)
    call fill_rows(function, inputs, nrows - nmembers, members)
  end function ${prefix}_members

  ! The centre and the one-sigma error, for the cost of either.
  pure subroutine ${prefix}_predict(function, inputs, central, error)
    integer, intent(in) :: function
    real(dp), intent(in) :: inputs(:)
    real(dp), intent(out) :: central, error
    real(dp), allocatable :: rows(:)
    allocate (rows(nrows))
    call fill_rows(function, inputs, 0, rows)
    central = merge(sum(rows) / nrows, rows(1), error_kind == 0)
    if (size(rows) < 2) then
      error = ieee_value(0.0_dp, ieee_quiet_nan)
    else if (error_kind == 2) then
      error = error_scale * sqrt(sum((rows(2::2) - rows(3::2))**2))
    else
      error = error_scale * sqrt(sum((rows - central)**2))
    end if
  end subroutine ${prefix}_predict

  ! One member. Member 0 is the centre.
  pure function ${prefix}_member(function, inputs, member) result(value)
    integer, intent(in) :: function, member
    real(dp), intent(in) :: inputs(:)
    real(dp) :: value, error, row(1)
    if (member < 0 .or. member > nmembers) then
      value = ieee_value(0.0_dp, ieee_quiet_nan)
    else if (member == 0) then
      call ${prefix}_predict(function, inputs, value, error)
    else
      call fill_rows(function, inputs, nrows - nmembers + member - 1, row)
      value = row(1)
    end if
  end function ${prefix}_member

  pure function ${prefix}_central(function, inputs) result(central)
    integer, intent(in) :: function
    real(dp), intent(in) :: inputs(:)
    real(dp) :: central
    central = ${prefix}_member(function, inputs, 0)
  end function ${prefix}_central

  pure function ${prefix}_error(function, inputs) result(error)
    integer, intent(in) :: function
    real(dp), intent(in) :: inputs(:)
    real(dp) :: central, error
    call ${prefix}_predict(function, inputs, central, error)
  end function ${prefix}_error

end module ${prefix}_ensemble
