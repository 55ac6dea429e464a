/* A small ray tracer that draws in the terminal: something for scripts/demo to profile. */
#include <math.h>
#include <stdio.h>

/* The steps of the picture stay functions, so that each has a row of its own in the report. */
#define STEP __attribute__((noinline))

enum {
	COLUMNS = 78,
	ROWS = 22,
	RAYS_PER_SIDE = 96, /* of one character */
	BOUNCES = 2
};

struct vector {
	double x, y, z;
};

struct ray {
	struct vector origin, direction;
};

struct sphere {
	struct vector centre;
	double radius, shine;
};

static const struct sphere spheres[] = {
	{ { 0, 1.2, 5 }, 1.2, 0.2 },
	{ { -2.3, 0.7, 4.4 }, 0.7, 0.1 },
	{ { 2.5, 0.9, 5.2 }, 0.9, 0.3 },
};
static const struct vector towards_sun = { -0.48, 0.64, -0.6 };

static double dot(struct vector a, struct vector b)
{
	return a.x * b.x + a.y * b.y + a.z * b.z;
}

static struct vector advance(struct vector from, struct vector direction, double distance)
{
	return (struct vector){ from.x + direction.x * distance, from.y + direction.y * distance,
				from.z + direction.z * distance };
}

static struct vector normalise(struct vector vector)
{
	return advance((struct vector){ 0 }, vector, 1 / sqrt(dot(vector, vector)));
}

/* Returns the first sphere in the way of `ray`, or NULL. */
STEP const struct sphere *nearest_sphere(const struct ray *ray, double *distance)
{
	const struct sphere *nearest = NULL;

	*distance = INFINITY;
	for (size_t i = 0; i < sizeof(spheres) / sizeof(spheres[0]); i++) {
		struct vector offset = advance(spheres[i].centre, ray->origin, -1);
		double along = dot(offset, ray->direction);
		double depth = along * along - dot(offset, offset) + spheres[i].radius * spheres[i].radius;

		if (depth > 0 && along > 0 && along - sqrt(depth) < *distance) {
			*distance = along - sqrt(depth);
			nearest = &spheres[i];
		}
	}
	return nearest;
}

STEP double sunlight(struct vector point, struct vector normal)
{
	double distance;

	if (nearest_sphere(&(struct ray){ point, towards_sun }, &distance))
		return 0;
	return fmax(0, dot(normal, towards_sun));
}

STEP double shade_floor(const struct ray *ray)
{
	struct vector point = advance(ray->origin, ray->direction, -ray->origin.y / ray->direction.y);
	double tile = (long)(floor(point.x) + floor(point.z)) % 2 ? 0.6 : 0.2;

	return tile * sunlight(point, (struct vector){ 0, 1, 0 });
}

STEP double trace(struct ray ray)
{
	double brightness = 0, weight = 1, distance;

	for (int bounce = 0; bounce <= BOUNCES; bounce++) {
		const struct sphere *sphere = nearest_sphere(&ray, &distance);

		if (!sphere)
			return ray.direction.y < 0 ? brightness + weight * shade_floor(&ray) : brightness;

		struct vector point = advance(ray.origin, ray.direction, distance);
		struct vector normal = normalise(advance(point, sphere->centre, -1));

		brightness += weight * (0.12 + 0.85 * sunlight(point, normal));
		weight *= sphere->shine;
		ray = (struct ray){ point, advance(ray.direction, normal, -2 * dot(ray.direction, normal)) };
	}
	return brightness;
}

STEP char render_character(int column, int row)
{
	static const char shades[] = " .:-=+*#%@";
	double sum = 0;

	for (int down = 0; down < RAYS_PER_SIDE; down++) {
		for (int across = 0; across < RAYS_PER_SIDE; across++) {
			double x = (column + (double)across / RAYS_PER_SIDE) / COLUMNS - 0.5;
			double y = 0.42 - (row + (double)down / RAYS_PER_SIDE) / ROWS;
			struct vector direction = normalise((struct vector){ 1.5 * x, 0.8 * y, 1 });

			sum += trace((struct ray){ { 0, 1.1, 0 }, direction });
		}
	}
	return shades[lround(9 * fmin(1, sum / (RAYS_PER_SIDE * RAYS_PER_SIDE)))];
}

int main(void)
{
	for (int row = 0; row < ROWS; row++) {
		for (int column = 0; column < COLUMNS; column++)
			putchar(render_character(column, row));
		putchar('\n');
	}
	return 0;
}
