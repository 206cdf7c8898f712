class LabelsController
  def index
    pages = (1..100).map { |id| draw_label(id) }
    pages.map { |page| "#{page.count('1')}\n" }
  end

  def draw_label(id) = id.to_s.ljust(2_500_000, '0')
end
