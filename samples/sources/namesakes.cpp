// what: functions that are spelt alike: overloads, and an instance of a template that has one line
// build: g++ -g {src} -o {out}
// calls: work=5 twin=2
static int work(int n) { return n + 1; }
static int work(double n) { return n + 2; }
template <class T> T twin(T n) { return n; }
static int alone() { return work(1); }
int main() {
    int sum = work(1) + work(1.0) + work(2.0) + work(3.0);
    return sum + alone() + twin(0) + twin(0L) - 16;
}
