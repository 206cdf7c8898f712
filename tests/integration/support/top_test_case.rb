require_relative 'terminal_test_case'

# For tests of `memprof top`, with tests/targets/shown.rb as the process.
class TopTestCase < TerminalTestCase
  SCRIPT = 'shown.rb'.freeze
  Row = Struct.new(:retained_bytes, :retained, :survivor_bytes, :survivors, :growth, :peak, :byte_rate, :rate,
                   :allocated_bytes, :allocated, :names)
  FIGURE = /~?[-+]?[\d,.]+(?: [KMG]?i?B)?|-/
  UNITS = { nil => 1, 'B' => 1, 'KiB' => 1 << 10, 'MiB' => 1 << 20, 'GiB' => 1 << 30 }.freeze
  ROOM_FOR_EVERY_COLUMN = 180

  def start_shown(**options) = start_ruby(SCRIPT, env: { 'RUBYOPT' => '--disable-gems' }, **options)

  # Returns once it shows the process.
  def open_top(pid, *options, through: [], columns: ROOM_FOR_EVERY_COLUMN, **terminal)
    open_terminal(*through, MEMPROF, 'top', pid, '--interval', '100ms', *options, columns: columns, **terminal)
    await_screen(/^Process +#{pid} /, /^q quit/)
  end

  def order(target, *lines) = lines.each { assert_equal 'done', target.ask(_1) }

  def number(figure) = figure == '-' ? nil : figure.split.then { |digits, unit| Float(digits.delete('~,')) * UNITS[unit] }

  # The table on a screen that is wide enough for every column.
  def rows(screen)
    screen.scan(/^ *#{"(#{FIGURE})  +" * 10}(\S.*)$/).map do |*figures, names|
      Row.new(*figures.map { number(_1) }, names.squeeze(' '))
    end
  end

  def row(screen, start) = rows(screen).find { _1.names.start_with?(start) }

  def attached?(pid) = json('inspect', pid)['process']['attached']

  def state_files = Dir.glob("#{state_folder}/*")
end
