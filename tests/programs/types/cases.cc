// As cases.c. Compilers describe a class only in the unit that has its virtual functions, or else a
// constructor.
#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <vector>

namespace shop
{
struct Shape {
	virtual void draw();
	long area;
};
} // namespace shop

namespace other
{
struct Shape {
	virtual void draw();
	long perimeter;
};
} // namespace other

struct Empty {
};

struct Worker : Empty {
	long id;
	std::atomic<long> hits;
	std::array<int, 4> recent;
	std::vector<long> counts;
};

struct Square : shop::Shape {
	long side;
};

#ifdef DEFINES
void other::Shape::draw()
{
}
void shop::Shape::draw()
{
}
Square square;
std::vector<Worker> workers(1);
std::shared_ptr<Worker> shared = std::make_shared<Worker>();
std::unique_ptr<Worker> unique(new Worker);
#else
// clang-format off
void case_vector(std::vector<Worker> &all, int i) { all[i].id = 1; } /* Worker.id */
void case_atomic(Worker &worker) { worker.hits.store(1, std::memory_order_relaxed); } /* Worker.hits */
void case_array(Worker *worker, int i) { worker->recent[i] = 1; } /* Worker.recent[] */
void case_numbers(Worker *worker, int i) { worker->counts[i] = 1; } /* Worker.counts[] */
void case_shared(std::shared_ptr<Worker> &worker) { worker->id = 1; } /* Worker.id */
void case_unique(std::unique_ptr<Worker> &worker) { worker->id = 1; } /* Worker.id */
void case_map(std::map<int, Worker>::iterator at) { Worker &worker = at->second; worker.id = 1; } /* Worker.id */
void case_declared(shop::Shape *shape) { shape->area = 1; } /* Shape.area */
void case_declared_base(Square *square) { square->area = 1; } /* Square.area */
#endif
