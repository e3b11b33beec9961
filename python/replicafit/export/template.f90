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
  integer, parameter :: widest = $widest, most_units = $most_units, form_size = $form_size
  integer, parameter :: functions = $functions, models = $models, parameters = $parameters
  integer, parameter :: first_parameter = $first_parameter
  integer, parameter :: first_group = $first_group, first_model = $first_model
  logical, parameter :: mixed = $mixed == 1
  ! 0 is replicas, 1 a symmetric Hessian set, 2 a paired one.
  integer, parameter :: error_kind = $kind
  real(dp), parameter :: error_scale = $error_scale
  ! A form has these entries, and then the size of each layer from the features on.
  integer, parameter :: activation = 1, link = 2, layers = 3, groups = 4
  integer, parameter :: group = 5, first_weight = 6, weights = 7, sizes = 8

  ! What all the networks of one form share at one point.
  type :: place
    integer :: form(form_size)
    real(dp) :: factor, feature(widest), unit(most_units)
  end type place

  ! Each model's form of each function, their groups, and each network's model and then its row.
  integer :: forms($integers)
  ! The mixing matrix if there is one, the physical parameters, and each form's weights and units.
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

  ! Its row follows position `before`. The kinds are Matern 3/2, Matern 5/2, smooth, wave, product, plane.
  pure real(dp) function unit(which, before, feature)
    integer, intent(in) :: which, before
    real(dp), intent(in) :: feature(:)
    real(dp) :: r
    integer :: n
    n = size(feature)
    if (which >= 3) then
      r = weighted_sum(before, feature)
    else
      r = sum(((feature - numbers(before + 1:before + n)) * numbers(before + n + 1:before + 2 * n))**2)
    end if
    select case (which)
    case (0)
      r = min(sqrt(3 * r), 100.0_dp)
      unit = (1 + r) * exp(-r)
    case (1)
      r = min(sqrt(5 * r), 100.0_dp)
      unit = (1 + r + r * r / 3) * exp(-r)
    case (2)
      unit = exp(-min(r / 2, 100.0_dp))
    case (3)
      unit = sin(r)
    case (4)
      unit = r * weighted_sum(before + n + 1, feature)
    case default
      r = max(r - r * numbers(before + n + 2) * r, 0.0_dp)
      unit = r * r / (r + 1)
    end select
  end function unit

  pure real(dp) function prefactor(which, x, index)
    integer, intent(in) :: which, index
    real(dp), intent(in) :: x(:)
    real(dp) :: p(parameters), stack($stack)
    p = numbers(first_parameter + (index - 1) * parameters + 1:first_parameter + index * parameters)
    stack(1) = 0 * (x(1) + p(1))
$prefactors
    prefactor = stack(1)
  end function prefactor

  pure logical function defined(function, x)
    integer, intent(in) :: function
    real(dp), intent(in) :: x(:)
    integer :: other
    defined = .false.
    if (function < 1 .or. function > functions .or. size(x) /= $inputs) return
    if (.not. all(ieee_is_finite(x))) return
$domain
    do other = 1, functions
      if (.not. ieee_is_finite(prefactor(other, x, 1))) return
    end do
    defined = .true.
  end function defined

  pure subroutine locate(which, x, point)
    integer, intent(in) :: which
    real(dp), intent(in) :: x(:)
    type(place), intent(out) :: point
    real(dp) :: feature(widest), factor
    integer :: own(4), g, i, done
    factor = 0
    feature = 0
$features
    point = place(forms((which - 1) * form_size + 1:which * form_size), factor, feature, 0)
    done = 0
    do g = 1, point%form(groups)
      ! The kind, the count, the width of a row, and where the rows start.
      own = forms(first_group + point%form(group) + 4 * g - 3:first_group + point%form(group) + 4 * g)
      do i = 1, own(2)
        point%unit(done + i) = unit(own(1), own(4) + (i - 1) * own(3), feature(:point%form(sizes)))
      end do
      done = done + own(2)
    end do
  end subroutine locate

  pure real(dp) function network(point, index)
    type(place), intent(in) :: point
    integer, intent(in) :: index
    real(dp) :: below(widest), above(widest), total
    integer :: before, layer, node, count
    before = point%form(first_weight) + (index - 1) * point%form(weights)
    below = point%feature
    above = 0
    count = point%form(sizes)
    do layer = 1, point%form(layers)
      do node = 1, point%form(sizes + layer)
        above(node) = activate(point%form(activation), weighted_sum(before, below(:count)))
        before = before + count + 1
      end do
      below = above
      count = point%form(sizes + layer)
    end do
    total = weighted_sum(before, below(:count))
    before = before + count + 1
    count = point%form(first_weight) + index * point%form(weights) - before
    total = total + dot_product(numbers(before + 1:before + count), point%unit(:count))
    network = point%factor * activate(point%form(link), total)
  end function network

  ! Replicas are the rows. A Hessian set has its centre in row 1, and then its members.
  pure subroutine fill_rows(function, inputs, skipped, rows)
    integer, intent(in) :: function, skipped
    real(dp), intent(in) :: inputs(:)
    real(dp), intent(out) :: rows(:)
    type(place) :: point
    logical :: located
    integer :: model, k, before
    real(dp) :: value
    rows = ieee_value(0.0_dp, ieee_quiet_nan)
    if (.not. defined(function, inputs)) return
    rows = 0
    do model = 0, models - 1
      located = .false.
      do k = merge(1, skipped + 1, mixed), merge(networks, skipped + size(rows), mixed)
        if (forms(first_model + k) /= model) cycle
        if (.not. located) call locate(model * functions + function, inputs, point)
        located = .true.
        value = network(point, forms(first_model + networks + k) + 1) * prefactor(function, inputs, k)
        if (mixed) then
          before = (k - 1) * nrows + skipped
          rows = rows + numbers(before + 1:before + size(rows)) * value
        else
          rows(k - skipped) = value
        end if
      end do
    end do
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
