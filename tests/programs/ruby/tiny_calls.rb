# Fifty threads make calls of well under a microsecond. Each method is called from one line only.
def a3(x) = x + 1
def a2(x) = a3(x) + 1
def a1(x) = a2(x) + 1
def b3(x, y = 2) = x.gcd(y)
def b2(x) = yield(x) + 1
def b1(x) = b2(x) { |y| b3(y) }
def c2(x, y, z) = x + y + z
def c1(list) = list.sum { |x| c2(x, 1, 2) }

def work(deadline)
  list = [1, 2]
  while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < deadline
    i = 0
    while (i += 1) < 2000
      a1(i)
      b1(i)
      c1(list)
    end
    Thread.pass
  end
end

deadline = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + Float(ARGV[0])
Array.new(50) { Thread.new { work(deadline) } }.each(&:join)
