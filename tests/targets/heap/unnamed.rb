# A leak, a linked list and two holders that are bounded, for `leaks` with no snapshot.

Link = Struct.new(:previous, :text)
SEEN = {}
CACHE = []
QUEUE = []

def describe(number) = ["request #{number}", 'x' * 1000]

def handle(number)
  SEEN[number] = describe(number) # @leak
end

def fill(number)
  CACHE << "page #{number}" if CACHE.size < 300 # @cache
end

def enqueue(number)
  QUEUE << number # @queue
  QUEUE.clear if QUEUE.size == 700
end

def link = $chain = Link.new($chain, 'y' * 20_000) # @link

$stdout.sync = true
puts 'ready'
$stdin.gets
puts 'started'
(0..).each do |number|
  handle(number)
  fill(number)
  enqueue(number)
  link
  GC.start(full_mark: false) if number % 100 == 0
  sleep 0.02 if number % 10 == 0
end
