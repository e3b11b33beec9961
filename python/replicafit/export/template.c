/*
$description
 *
 * C99 or C++, with no dependency but the maths library. The routines keep no state.
 * Functions and members are numbered from 1. Outside the domain every result is NaN.
 */
#include <math.h>

#ifdef __cplusplus
extern "C" {
#endif

extern const int ${prefix}_input_count, ${prefix}_function_count, ${prefix}_member_count;

/* One member. Member 0 is the centre. */
double ${prefix}_member(int function, const double *inputs, int member);
/* Fills members[0] to members[${prefix}_member_count - 1] with members 1 and up. */
void ${prefix}_members(int function, const double *inputs, double *members);
/* The centre and the one-sigma error, for the cost of either. */
void ${prefix}_predict(int function, const double *inputs, double *central, double *error);
double ${prefix}_central(int function, const double *inputs);
double ${prefix}_error(int function, const double *inputs);

#ifdef __cplusplus
}
#endif

enum { LINEAR, TANH, SIGMOID, SOFTPLUS, SIN, GAUSSIAN, EXP, SINH };
enum { REPLICAS, SYMMHESSIAN, HESSIAN };
enum {
    INPUTS = $inputs, FUNCTIONS = $functions, MEMBERS = $members, ROWS = $rows,
    NETWORKS = $networks, MIXED = $mixed, WIDEST = $widest, MOST_PLANES = $most_planes
};
/* A function's form has these entries, and then the size of each layer from the features on. */
enum { ACTIVATION, LINK, LAYERS, PLANES, FIRST_PLANE, FIRST_WEIGHT, WEIGHTS, SIZES };

const int ${prefix}_input_count = INPUTS;
const int ${prefix}_function_count = FUNCTIONS;
const int ${prefix}_member_count = MEMBERS;

static const int error_kind = $kind;
static const double error_scale = $error_scale;
static const int forms[FUNCTIONS * $form_size] = {
$forms
};
/* The mixing matrix if there is one, then each function's planes and its networks' weights. */
static const double numbers[$count] = {
$numbers
};

/* What all the networks of one function share at one point. */
typedef struct {
    const int *form;
    double factor, feature[WIDEST], beyond[MOST_PLANES];
} Point;

static double activate(int activation, double z)
{
    const double tame = z < -700 ? -700 : z > 700 ? 700 : z;
    switch (activation) {
    case TANH: return tanh(z);
    case SIGMOID: return 1 / (1 + exp(-tame));
    case SOFTPLUS: return (z > 0 ? z : 0) + log1p(exp(-fabs(tame)));
    case SIN: return sin(z);
    case GAUSSIAN: return exp(fabs(z) > 10 ? -100 : -z * z);
    case EXP: return exp(tame);
    case SINH: return sinh(tame);
    default: return z;
    }
}

/* The weights are followed by a bias. */
static double weighted_sum(const double *weights, const double *nodes, int count)
{
    double sum = weights[count];
    for (int i = 0; i < count; i++) sum += weights[i] * nodes[i];
    return sum;
}

/* Returns 0 where there is no value. */
static int locate(int function, const double *x, Point *point)
{
    double *feature = point->feature, factor = 0;
    if (function < 1 || function > FUNCTIONS) return 0;
    for (int i = 0; i < INPUTS; i++)
        if (!isfinite(x[i])) return 0;
$statements
    const int *form = forms + (function - 1) * $form_size;
    for (int i = 0; i < form[PLANES]; i++) {
        const double *plane = numbers + form[FIRST_PLANE] + i * (form[SIZES] + 2);
        double past = weighted_sum(plane, feature, form[SIZES]);
        past -= past * plane[form[SIZES] + 1] * past;
        point->beyond[i] = past > 0 ? past * past / (past + 1) : 0;
    }
    point->form = form;
    point->factor = factor;
    return 1;
}

static double network(const Point *point, int index)
{
    const int *form = point->form, *size = form + SIZES;
    const double *weights = numbers + form[FIRST_WEIGHT] + index * form[WEIGHTS];
    const double *below = point->feature;
    double nodes[2][WIDEST];
    for (int layer = 0; layer < form[LAYERS]; layer++) {
        double *above = nodes[layer % 2];
        for (int unit = 0; unit < size[layer + 1]; unit++, weights += size[layer] + 1)
            above[unit] = activate(form[ACTIVATION], weighted_sum(weights, below, size[layer]));
        below = above;
    }
    double sum = weighted_sum(weights, below, size[form[LAYERS]]);
    weights += size[form[LAYERS]] + 1;
    for (int i = 0; i < form[PLANES]; i++) sum += weights[i] * point->beyond[i];
    return point->factor * activate(form[LINK], sum);
}

/* Replicas are the rows. A Hessian set has its centre in row 0, and then its members. */
static void fill_rows(int function, const double *inputs, int first, int count, double *rows)
{
    Point point;
    const int defined = locate(function, inputs, &point);
    for (int i = 0; i < count; i++)
        rows[i] = !defined ? (double)NAN : MIXED ? 0 : network(&point, first + i);
    if (!defined || !MIXED) return;
    for (int k = 0; k < NETWORKS; k++) {
        const double value = network(&point, k), *mixing = numbers + k * ROWS + first;
        for (int i = 0; i < count; i++) rows[i] += mixing[i] * value;
    }
}

void ${prefix}_members(int function, const double *inputs, double *members)
{
    fill_rows(function, inputs, ROWS - MEMBERS, MEMBERS, members);
}

void ${prefix}_predict(int function, const double *inputs, double *central, double *error)
{
    double rows[ROWS], sum = 0, squares = 0;
    fill_rows(function, inputs, 0, ROWS, rows);
    for (int i = 0; i < ROWS; i++) sum += rows[i];
    *central = error_kind == REPLICAS ? sum / ROWS : rows[0];
    if (error_kind == HESSIAN) {
        for (int i = 2; i < ROWS; i += 2) squares += pow(rows[i - 1] - rows[i], 2);
    } else {
        for (int i = 0; i < ROWS; i++) squares += pow(rows[i] - *central, 2);
    }
    *error = ROWS > 1 ? error_scale * sqrt(squares) : (double)NAN;
}

double ${prefix}_member(int function, const double *inputs, int member)
{
    double value, error;
    if (member < 0 || member > MEMBERS) return (double)NAN;
    if (member == 0) ${prefix}_predict(function, inputs, &value, &error);
    else fill_rows(function, inputs, ROWS - MEMBERS + member - 1, 1, &value);
    return value;
}

double ${prefix}_central(int function, const double *inputs)
{
    return ${prefix}_member(function, inputs, 0);
}

double ${prefix}_error(int function, const double *inputs)
{
    double central, error;
    ${prefix}_predict(function, inputs, &central, &error);
    return error;
}
