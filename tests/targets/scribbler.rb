# Overwrites a part of what memprof has put into it, through its own /proc/self/mem.
#
#   work                  makes 5,000 Widgets at 50 sites
#   REGION HOW            REGION is shared, control, private or undo_log. HOW is "all", "id=N" for
#                         the control page's recording id, or a seed for a few words that are in use.
#   wild                  makes Widgets at one site, and meanwhile sets each 32-bit word at the start
#                         of the shared memory to a wild index in turn, and then back
#
# The agent follows pointers in all but the shared memory, so after scribbling on another region
# this allocates nothing more: it waits for the end of its input.

class Widget; end

PAGE = 4096
AREA_SIZE = 0x38000
KEPT = []
MEMORY = File.open('/proc/self/mem', 'r+b')
DONE = "done\n".freeze
BUFFER = +''
MAKERS = Array.new(50) { |line| eval('-> { Widget.new }', binding, 'maker.rb', line + 1) }

def work = 100.times { MAKERS.each { |maker| KEPT << maker.call } }

def mappings
  File.readlines('/proc/self/maps').map { |line| [Range.new(*line[/\S+/].split('-').map(&:hex), true), line] }
end

def region(name)
  undo_log = mappings.find { |range, line| line.match?(/r-xp 0+ 00:00/) && MEMORY.pread(7, range.begin) == 'memprof' }
  undo_log = undo_log[0].begin
  shared = mappings.find { |_, line| line.include?('memfd:memprof') }[0]
  { 'shared' => shared, 'control' => (undo_log - PAGE)...undo_log, 'undo_log' => undo_log...(undo_log + PAGE),
    'private' => shared.end...(shared.end + (1 << 20) - AREA_SIZE) }.fetch(name)
end

# Nothing else is changed, and no new site comes in between, so the agent stays on its fast path.
def scribble_wild_indexes
  start = region('shared').begin
  wild = [0x7fff_0000].pack('L')
  saved = +''
  0.step(508, 4) do |offset|
    MEMORY.pread(4, start + offset, saved)
    200.times do |round|
      MEMORY.pwrite(wild, start + offset) if round == 150
      Widget.new
    end
    MEMORY.pwrite(saved, start + offset)
  end
  'done'
end

def wrong_value(word, random)
  [random.rand(1 << 64), (1 << 64) - 1, 0, random.rand(5000), word ^ (1 << random.rand(64))].sample(random: random)
end

# Pairs of bytes and where to put them.
def scribbles(range, how)
  return [[Random.new(1).bytes(range.size), range.begin]] if how == 'all'
  return [[[Integer(how[3..])].pack('Q'), range.begin + 16]] if how.start_with?('id=')

  random = Random.new(Integer(how))
  in_use = MEMORY.pread(range.size, range.begin).unpack('Q*').each_with_index.reject { |word, _| word.zero? }
  in_use.sample((in_use.size / 20) + 2, random: random).map do |word, index|
    [[wrong_value(word, random)].pack('Q').freeze, range.begin + (index * 8)]
  end
end

def apply(scribbles, answer, bytes_awaited)
  index = -1
  MEMORY.pwrite(scribbles[index][0], scribbles[index][1]) while (index += 1) < scribbles.size
  $stdout.syswrite(answer)
  $stdin.sysread(bytes_awaited, BUFFER)
end

# A first call allocates caches, so every call is made once in advance.
apply([['', 0]], "ready\n", 0)
$stdout.sync = true
while (line = $stdin.gets)
  name, how = line.split
  next puts(work) if name == 'work'
  next puts(scribble_wild_indexes) if name == 'wild'

  apply(scribbles(region(name), how), DONE, name == 'shared' ? 0 : 1)
end
