# Not a leak: each flush hands the String's buffer to a frozen copy, which is garbage until a GC. Older garbage goes meanwhile.
class Spooler
  def initialize
    @buffer = +""
  end

  def add(line)
    @buffer << line
    return if @buffer.bytesize < 200_000

    @sent = @buffer.dup.freeze.bytesize
    @buffer.clear
  end
end

SPOOLER = Spooler.new
LINE = ("." * 8_000).freeze
GC.start
Thread.new { Array.new(25) { "x" * 100_000 }.size }.join
count = 0
loop do
  SPOOLER.add(LINE)
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  GC.start if count == 120
  sleep 0.02
end
