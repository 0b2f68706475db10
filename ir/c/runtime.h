/* Begins every batch. It includes no header, since parsing one costs more than compiling a small program. */
typedef long long I;
typedef __SIZE_TYPE__ Size;

void *calloc(Size, Size);
void free(void *);
void _exit(int);
int open(const char *, int, ...);
long pread(int, void *, Size, long);
long pwrite(int, const void *, Size, long);
int dprintf(int, const char *, ...);
int fork(void);
int waitpid(int, int *, int);
unsigned alarm(unsigned);

/* The smallest integer divided by -1 wraps in the IR, and traps in hardware. */
static inline I quotient(I a, I b) { return b == -1 ? -a : a / b; }
static inline I rest(I a, I b) { return b == -1 ? 0 : a % b; }
static inline I floor_div(I a, I b) { return quotient(a, b) - (rest(a, b) != 0 && (a < 0) != (b < 0)); }
static inline I ceil_div(I a, I b) { return quotient(a, b) + (rest(a, b) != 0 && (a < 0) == (b < 0)); }
static inline I mod(I a, I b) { return a - b * floor_div(a, b); }
static inline I min(I a, I b) { return b < a ? b : a; }
static inline I max(I a, I b) { return b > a ? b : a; }
static inline I magnitude(I a) { return a < 0 ? -a : a; }
static inline I power(I base, I exponent) {
  I result = 1;
  for (; exponent > 0; exponent /= 2, base *= base)
    if (exponent % 2) result *= base;
  return result;
}
static inline double float_min(double a, double b) { return b < a ? b : a; }
static inline double float_max(double a, double b) { return b > a ? b : a; }
static inline double float_mod(double a, double b) {
  double r = __builtin_fmod(a, b);
  return r != 0 && (r < 0) != (b < 0) ? r + b : r;
}

/* A loop that never ends must not fill the disk before its alarm. */
static inline void count_effect(void) {
  static I effects;
  if (++effects > 1000000) _exit(3);
}

typedef void (*Entry)(void **);

/* A block is its size, the number of its entry, a count, that many offsets, and the data that those point to. */
static int run_block(int file, long place, I size, const Entry *entries) {
  I *block = calloc(size, 1);
  if (!block || pread(file, block, size, place) != size) return 2;
  void **slots = calloc(block[2] + 1, sizeof(void *));
  for (I slot = 0; slot < block[2]; slot++) slots[slot] = (char *)block + block[3 + slot];
  I header = 8 * (3 + block[2]);
  entries[block[1]](slots);
  return pwrite(file, (char *)block + header, size - header, place + header) == size - header ? 0 : 2;
}

/* Each block runs in a process of its own, so a wild write, a crash or a hang cannot reach the next. */
static int run_blocks(const Entry *entries, unsigned seconds) {
  int file = open("blocks", 2), status;
  I size;
  for (long place = 0; pread(file, &size, 8, place) == 8; place += size) {
    int child = fork();
    if (child == 0) {
      alarm(seconds);
      _exit(run_block(file, place, size, entries));
    }
    if (child < 0 || waitpid(child, &status, 0) < 0) return 1;
    dprintf(1, "status %d\n", status);
  }
  return 0;
}
