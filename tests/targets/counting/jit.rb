require_relative 'measured'

class Item; end

def compiled_before(number)
  @kept = Item.new # @before_object
  @kept = [number, number] # @before_array
  @kept = { number => number } # @before_hash
  @kept = 'text' # @before_string
end

def compiled_after(number)
  @kept = Item.new # @after_object
  @kept = [number, number] # @after_array
  @kept = { number => number } # @after_hash
  @kept = 'text' # @after_string
end

def compiled_bytes = RubyVM::YJIT.runtime_stats.fetch(:inline_code_size)

def compiling
  before = compiled_bytes
  yield
  abort 'YJIT compiled nothing' unless compiled_bytes > before
end

compiling { 100.times { compiled_before(_1) } }
measured do
  5000.times { compiled_before(_1) }
  compiling { 6000.times { compiled_after(_1) } }
end
