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
    NETWORKS = $networks, MIXED = $mixed, WIDEST = $widest, MOST_UNITS = $most_units,
    MODELS = $models, PARAMETERS = $parameters, FIRST_PARAMETER = $first_parameter,
    FORM_SIZE = $form_size, FIRST_GROUP = $first_group, FIRST_MODEL = $first_model
};
enum { MATERN3, MATERN5, SMOOTH, WAVE, PRODUCT, PLANE };
/* A form has these entries, and then the size of each layer from the features on. */
enum { ACTIVATION, LINK, LAYERS, GROUPS, GROUP, FIRST_WEIGHT, WEIGHTS, SIZES };
/* A group of units has these. */
enum { KIND, COUNT, WIDTH, FIRST_ROW, GROUP_SIZE };

const int ${prefix}_input_count = INPUTS;
const int ${prefix}_function_count = FUNCTIONS;
const int ${prefix}_member_count = MEMBERS;

static const int error_kind = $kind;
static const double error_scale = $error_scale;
/* Each model's form of each function, their groups, and each network's model and then its row. */
static const int forms[$integers] = {
$forms
};
/* The mixing matrix if there is one, the physical parameters, and each form's weights and units. */
static const double numbers[$count] = {
$numbers
};

/* What all the networks of one form share at one point. */
typedef struct {
    const int *form;
    double factor, feature[WIDEST], unit[MOST_UNITS];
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

static double unit(int kind, const double *row, const double *feature, int count)
{
    double r = 0;
    if (kind == WAVE) return sin(weighted_sum(row, feature, count));
    if (kind == PRODUCT)
        return weighted_sum(row, feature, count) * weighted_sum(row + count + 1, feature, count);
    if (kind == PLANE) {
        double past = weighted_sum(row, feature, count);
        past -= past * row[count + 1] * past;
        return past > 0 ? past * past / (past + 1) : 0;
    }
    for (int i = 0; i < count; i++) r += pow((feature[i] - row[i]) * row[count + i], 2);
    if (kind == SMOOTH) return exp(-fmin(r / 2, 100));
    r = fmin(sqrt(r * (kind == MATERN3 ? 3 : 5)), 100);
    return (1 + r + (kind == MATERN3 ? 0 : r * r / 3)) * exp(-r);
}

static double prefactor(int which, const double *x, int network)
{
    const double *p = numbers + FIRST_PARAMETER + network * PARAMETERS;
    double stack[$stack];
    stack[0] = 0 * (x[0] + p[0]);
$prefactors
    return stack[0];
}

static int defined(int function, const double *x)
{
    if (function < 1 || function > FUNCTIONS) return 0;
    for (int i = 0; i < INPUTS; i++)
        if (!isfinite(x[i])) return 0;
$domain
    for (int other = 1; other <= FUNCTIONS; other++)
        if (!isfinite(prefactor(other, x, 0))) return 0;
    return 1;
}

/* Forms are numbered from 1. */
static void locate(int which, const double *x, Point *point)
{
    const int *form = forms + (which - 1) * FORM_SIZE;
    double *feature = point->feature, *value = point->unit, factor = 0;
$features
    for (int g = 0; g < form[GROUPS]; g++) {
        const int *group = forms + FIRST_GROUP + form[GROUP] + g * GROUP_SIZE;
        for (int i = 0; i < group[COUNT]; i++)
            *value++ = unit(group[KIND], numbers + group[FIRST_ROW] + i * group[WIDTH], feature, form[SIZES]);
    }
    point->form = form;
    point->factor = factor;
}

static double network(const Point *point, int index)
{
    const int *form = point->form, *size = form + SIZES;
    const double *weights = numbers + form[FIRST_WEIGHT] + index * form[WEIGHTS];
    const double *below = point->feature, *end = weights + form[WEIGHTS];
    double nodes[2][WIDEST];
    for (int layer = 0; layer < form[LAYERS]; layer++) {
        double *above = nodes[layer % 2];
        for (int i = 0; i < size[layer + 1]; i++, weights += size[layer] + 1)
            above[i] = activate(form[ACTIVATION], weighted_sum(weights, below, size[layer]));
        below = above;
    }
    double sum = weighted_sum(weights, below, size[form[LAYERS]]);
    weights += size[form[LAYERS]] + 1;
    for (int i = 0; weights + i < end; i++) sum += weights[i] * point->unit[i];
    return point->factor * activate(form[LINK], sum);
}

/* Replicas are the rows. A Hessian set has its centre in row 0, and then its members. */
static void fill_rows(int function, const double *inputs, int first, int count, double *rows)
{
    Point point;
    const int has_value = defined(function, inputs), end = MIXED ? NETWORKS : first + count;
    for (int i = 0; i < count; i++) rows[i] = has_value ? 0 : (double)NAN;
    for (int model = 0; has_value && model < MODELS; model++) {
        point.form = 0;
        for (int k = MIXED ? 0 : first; k < end; k++) {
            if (forms[FIRST_MODEL + k] != model) continue;
            if (!point.form) locate(model * FUNCTIONS + function, inputs, &point);
            const double own = network(&point, forms[FIRST_MODEL + NETWORKS + k]);
            const double value = own * prefactor(function, inputs, k);
            if (!MIXED) rows[k - first] = value;
            for (int i = 0; MIXED && i < count; i++) rows[i] += numbers[k * ROWS + first + i] * value;
        }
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
